# A job trains several small runs, and writes each record, a .json beside an .npz, as its run ends.


rule train_baseline:
    """Train without augmentation, then measure the model under every augmentation.

    Reads:  results/base/<dataset>-<hash>
    Writes: results/runs/<dataset>/<model>/{none,<augmentation>-probe}-seed<n>-<hash>.json, and the weights
    """
    input:
        trial=call.after("train_baseline", "try_batch"),
        base_stores=call.after("train_baseline", "prepare"),
        held_out=call.after("train_baseline", "find_copies"),
        shared_baselines=call.after("train_baseline", "train_baseline"),
    output:
        f"{JOBS}/train_baseline/{{job}}.done",
    log:
        f"{LOGS}/train_baseline/{{job}}.log",
    priority: call.priority("train_baseline")
    conda:
        same_environment
    threads: call.job("train_baseline", "threads")
    resources:
        **call.resources("train_baseline"),
    params:
        python=PYTHON,
        summary=call.job("train_baseline", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB


rule train_lrr:
    """Train with limited randomness: variants are read from a pool.

    Reads:  results/base/<dataset>-<hash>, and results/pools/<dataset>/<augmentation>-<hash>/seed-<n>.zarr
    Writes: results/runs/<dataset>/<model>/<augmentation>-k<k>-seed<n>-<hash>.json
    """
    input:
        trial=call.after("train_lrr", "try_batch"),
        base_stores=call.after("train_lrr", "prepare"),
        held_out=call.after("train_lrr", "find_copies"),
        pools=call.after("train_lrr", "pool"),
    output:
        f"{JOBS}/train_lrr/{{job}}.done",
    log:
        f"{LOGS}/train_lrr/{{job}}.log",
    priority: call.priority("train_lrr")
    conda:
        same_environment
    threads: call.job("train_lrr", "threads")
    resources:
        **call.resources("train_lrr"),
    params:
        python=PYTHON,
        summary=call.job("train_lrr", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB


rule train_mrr:
    """Train with maximum randomness: variants are rendered on the fly, and none is stored.

    Reads:  results/base/<dataset>-<hash>
    Writes: results/runs/<dataset>/<model>/<augmentation>-mrr-seed<n>-<hash>.json
    """
    input:
        trial=call.after("train_mrr", "try_batch"),
        base_stores=call.after("train_mrr", "prepare"),
        held_out=call.after("train_mrr", "find_copies"),
    output:
        f"{JOBS}/train_mrr/{{job}}.done",
    log:
        f"{LOGS}/train_mrr/{{job}}.log",
    priority: call.priority("train_mrr")
    conda:
        same_environment
    threads: call.job("train_mrr", "threads")
    resources:
        **call.resources("train_mrr"),
    params:
        python=PYTHON,
        summary=call.job("train_mrr", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB
