# The paper's three questions, on photographs. It needs Imagenette in data/imagenette/{train,val}/<class>/.
#   snakemake --cores all --configfile examples/three_questions.yaml
run: [three_questions]

datasets:
  imagenette_32: {type: image_folder, path: data/imagenette, size: 32, train_size: 500}

studies:
  three_questions:
    description: Imagenette at 32×32, with 50 training photographs a class and 3,925 held out.
    datasets: [imagenette_32]
    models: [small_cnn]
    augmentations: [flip_crop, any_rotation, sample_pairing]
    k: [1, 4, 16]
    seeds: 8
    augment_prob: 0.5
    train: {epochs: 32, batch_size: 50}
