rule pool:
    """Materialise k variants of each training sample. A larger k adds to the same pool.

    Reads:  results/base/<dataset>-<hash>
    Writes: results/pools/<dataset>/<augmentation>-<hash>/seed-<n>.zarr
    """
    input:
        trial=call.after("pool", "try_batch"),
        base_stores=call.after("pool", "prepare"),
        smaller_pools=call.after("pool", "pool"),
    output:
        f"{JOBS}/pool/{{job}}.done",
    log:
        f"{LOGS}/pool/{{job}}.log",
    priority: call.priority("pool")
    conda:
        same_environment
    threads: call.job("pool", "threads")
    resources:
        **call.resources("pool"),
    params:
        python=PYTHON,
        summary=call.job("pool", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB
