# How many stored variants are enough for a frozen backbone? It needs Imagenette in data/imagenette/{train,val}/<class>/.
#   snakemake --cores all --configfile examples/how_many_variants.yaml
run: [how_many_variants]

datasets:
  imagenette_96: {type: image_folder, path: data/imagenette, size: 96, train_size: 100}

augmentations:
  zoom_flip: [random_resized_crop: {scale: [0.35, 1]}, flip: {}]
  trivial: [trivial_augment: {}]

models:
  frozen_resnet18: {path: timm/resnet18.a1_in1k, pretrained: true, frozen: true}

studies:
  how_many_variants:
    description: A frozen ResNet-18 on Imagenette at 96×96, with 10 training photographs a class and 3,925 held out.
    datasets: [imagenette_96]
    models: [frozen_resnet18]
    augmentations: [zoom_flip, trivial]
    k: [1, 2, 4, 8, 16]
    mrr: false
    seeds: 8
    augment_prob: 0.5
    margin: 0.5
    train: {epochs: 32, batch_size: 20, lr: 0.01}
