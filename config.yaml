# augworth's defaults. Your own file is merged over this one, so it needs only what differs:
#   snakemake --cores all --configfile mine.yaml
# Every key is described in docs/config.md.

run: auto # the embedded studies, your own, and each of the paper's whose data is in data/
results: results
device: auto
renderer: auto

# Used with `snakemake --profile workflow/profiles/slurm`.
cluster:
  partition: null
  gpu_partition: null
  account: null
  gpu_model: null
  max_minutes: 1440
  max_memory_gb: 64

datasets:
  # The paper gives no data noise. These values put the baselines near its own.
  circles:
    {type: circles, noise: 0.15, factor: 0.5, samples: 10000, test_samples: 1500, train_size: 64}
  moons:
    type: moons
    noise: 0.2
    samples: 10000
    test_samples: 1500
    train_size: 64
    augmentations:
      aligned: [gaussian_noise: {scale: [0.2, 0.4]}]
  digits: {type: digits, size: 16, train_size: 100}
  cifar100: {type: cifar100, path: data/cifar100}
  imagenet:
    type: imagenet
    path: data/imagenet
    size: 224
    store_size: 256
    augmentations:
      cutout: [cutout: {size: 112}]
      mixup: [mixup: {alpha: 0.2}]
  dcase2020:
    type: dcase2020
    path: data/dcase2020
    augmentations:
      mixup: [mixup: {alpha: 0.3}]

augmentations:
  aligned: [gaussian_noise: {scale: 0.1}]
  non_aligned: [uniform_noise: {scale: 1.0}]
  small_rotation: [rotate: {degrees: 14}, translate: {pixels: 1}]
  any_rotation: [rotate: {degrees: 180}]
  flip: [flip: {}]
  flip_crop: [flip: {}, translate: {}]
  flip_resized_crop: [random_resized_crop: {}, flip: {}]
  classic: [flip: {}, rotate: {degrees: 15}, color_jitter: {}]
  cutout: [cutout: {}]
  mixup: [mixup: {alpha: 1.0}]
  cutmix: [cutmix: {alpha: 1.0}]
  sample_pairing: [sample_pairing: {}]
  spec_augment: [spec_augment: {}]
  time_roll: [time_roll: {frames: 50}]

models:
  mlp: {type: mlp}
  small_cnn: {type: small_cnn}
  resnet9: {type: resnet9}
  resnet18: {type: resnet, depth: 18}
  resnet34: {type: resnet, depth: 34}
  resnet50: {type: resnet, depth: 50}
  vgg11: {type: vgg, depth: 11}
  vgg16: {type: vgg, depth: 16}
  cp_resnet: {type: cp_resnet, rho: 7}

studies:
  toy:
    description: The paper's toy experiment. As there, LRR appends each variant to its original.
    <<: &toy
      datasets: [circles, moons]
      models: [mlp]
      augmentations: [non_aligned, aligned]
      k: [1]
      seeds: 20
      train: {epochs: 100, batch_size: 16, optimizer: adam, lr: 0.001, schedule: constant}
    lrr_originals: append
    augment_prob: 0.5
    published: # Table 1 of Eghbal-zadeh and Widmer: mean and standard deviation of 5 repeats
      - {dataset: circles, augmentation: none, regime: none, accuracy: [93.51, 5.83]}
      - {dataset: circles, augmentation: non_aligned, regime: lrr, accuracy: [76.97, 9.66], air: [0.37, 0.05], aw: -16.54}
      - {dataset: circles, augmentation: aligned, regime: lrr, accuracy: [94.39, 6.48], air: [0.08, 0.03], aw: 0.88}
      - {dataset: circles, augmentation: non_aligned, regime: mrr, accuracy: [81.13, 7.77], air: [0.40, 0.06], aw: -1238.03}
      - {dataset: circles, augmentation: aligned, regime: mrr, accuracy: [93.59, 3.32], air: [0.08, 0.02], aw: 0.00}
      - {dataset: moons, augmentation: none, regime: none, accuracy: [92.02, 5.01]}
      - {dataset: moons, augmentation: non_aligned, regime: lrr, accuracy: [77.74, 11.21], air: [0.27, 0.03], aw: -14.28}
      - {dataset: moons, augmentation: aligned, regime: lrr, accuracy: [94.64, 1.69], air: [0.15, 0.04], aw: 2.62}
      - {dataset: moons, augmentation: non_aligned, regime: mrr, accuracy: [87.77, 4.97], air: [0.25, 0.07], aw: -425.53}
      - {dataset: moons, augmentation: aligned, regime: mrr, accuracy: [93.34, 1.78], air: [0.17, 0.02], aw: 0.01}

  toy_matched:
    description: The toy experiment with the same number of steps in every arm.
    <<: *toy
    lrr_originals: mix
    augment_prob: 0.5

  digits:
    description: scikit-learn's handwritten digits at 16×16, with 10 training images a class.
    datasets: [digits]
    models: [small_cnn]
    augmentations: [small_rotation, any_rotation, flip, mixup, sample_pairing]
    k: [1, 4, 16]
    seeds: 10
    augment_prob: 0.5
    learning_curve: [0.5, 2, 4]
    train: {epochs: 64, batch_size: 25}

  cifar100_fast:
    description: CIFAR-100 with a nine-layer ResNet and a short schedule.
    datasets: [cifar100]
    models: [resnet9]
    augmentations: &images [classic, cutout, mixup, cutmix, sample_pairing]
    k: [1, 2, 4, 8, 16]
    seeds: 3
    augment_prob: 0.5
    train:
      {epochs: 32, batch_size: 512, optimizer: sgd, lr: 0.4, nesterov: true, weight_decay: 0.0005, schedule: linear,
       warmup: 0.2, decay_span: [0.2, 1], label_smoothing: 0.1}

  cifar100:
    description: The paper's proposed CIFAR-100 experiment, with the recipe of DeVries and Taylor's Cutout.
    datasets: [cifar100]
    models: [vgg16, resnet18]
    augmentations: *images
    k: [1, 4, 16, 64]
    seeds: 3
    augment_prob: 0.5
    train:
      {epochs: 200, batch_size: 128, optimizer: sgd, lr: 0.1, nesterov: true, weight_decay: 0.0005, schedule: step,
       milestones: [0.3, 0.6, 0.8], gamma: 0.2}

  imagenet:
    description: The paper's proposed ImageNet experiment, with the usual 90-epoch recipe.
    datasets: [imagenet]
    models: [vgg11, resnet50]
    augmentations: *images
    k: [1, 8]
    seeds: 2
    augment_prob: 0.5
    train:
      {epochs: 90, batch_size: 256, optimizer: sgd, lr: 0.1, weight_decay: 0.0001, schedule: step,
       milestones: [0.3333, 0.6666], gamma: 0.1}

  dcase2020:
    description: The paper's proposed audio experiment, on DCASE2020 task 1A, with Koutini's recipe.
    datasets: [dcase2020]
    models: [cp_resnet]
    augmentations: [mixup, spec_augment, time_roll]
    k: [1, 4, 16]
    seeds: 3
    augment_prob: 0.5
    train:
      {epochs: 350, batch_size: 10, optimizer: adam, lr: 0.0001, schedule: linear, decay_span: [0.1429, 0.7143],
       final_lr: 0.000001}
