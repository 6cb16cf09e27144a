# No augmentation; each trained model is then measured under every augmentation.
use rule prepare as train_baseline with:
    output:
        marker("train_baseline"),


# Limited randomness: variants are read from a pool.
use rule prepare as train_lrr with:
    output:
        marker("train_lrr"),


# Maximum randomness: variants are rendered on the fly, and none is stored.
use rule prepare as train_mrr with:
    output:
        marker("train_mrr"),
