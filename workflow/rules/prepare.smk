rule download:
    """Fetch one file of an official release, and check its published sum.

    Reads:  the dataset's `url`
    Writes: a file in the dataset's `path`
    """
    output:
        f"{JOBS}/download/{{job}}.done",
    log:
        f"{LOGS}/download/{{job}}.log",
    priority: call.priority("download")
    conda:
        same_environment
    threads: call.job("download", "threads")
    resources:
        **call.resources("download"),
    params:
        python=PYTHON,
        summary=call.job("download", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB


rule try_batch:
    """Try the user's own transforms and models on a few samples, before anything long starts.

    Reads:  a few files in the dataset's `path`
    Writes: nothing
    """
    input:
        downloads=call.after("try_batch", "download"),
    output:
        f"{JOBS}/try_batch/{{job}}.done",
    log:
        f"{LOGS}/try_batch/{{job}}.log",
    priority: call.priority("try_batch")
    conda:
        same_environment
    threads: call.job("try_batch", "threads")
    resources:
        **call.resources("try_batch"),
    params:
        python=PYTHON,
        summary=call.job("try_batch", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB


rule prepare:
    """Decode raw data, once, into a base store for each fold. On a cluster, large data comes in parts.

    Reads:  the dataset's `path` and `labels`
    Writes: results/base/<dataset>-<hash>
    """
    input:
        downloads=call.after("prepare", "download"),
        trial=call.after("prepare", "try_batch"),
        parts=call.after("prepare", "prepare"),
    output:
        f"{JOBS}/prepare/{{job}}.done",
    log:
        f"{LOGS}/prepare/{{job}}.log",
    priority: call.priority("prepare")
    conda:
        same_environment
    threads: call.job("prepare", "threads")
    resources:
        **call.resources("prepare"),
    params:
        python=PYTHON,
        summary=call.job("prepare", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB


rule find_copies:
    """Note which held-out samples share a group, or are copies of training samples.

    Reads:  results/base/<dataset>-<hash>, and the raw data
    Writes: results/held_out/<dataset>-<hash>.npz
    """
    input:
        downloads=call.after("find_copies", "download"),
        trial=call.after("find_copies", "try_batch"),
        base_stores=call.after("find_copies", "prepare"),
    output:
        f"{JOBS}/find_copies/{{job}}.done",
    log:
        f"{LOGS}/find_copies/{{job}}.log",
    priority: call.priority("find_copies")
    conda:
        same_environment
    threads: call.job("find_copies", "threads")
    resources:
        **call.resources("find_copies"),
    params:
        python=PYTHON,
        summary=call.job("find_copies", "summary"),
    message:
        "{params.summary}"
    shell:
        RUN_JOB


# Compute nodes often have no network, and a mistake should show without a wait in the queue.
localrules:
    download,
    try_batch,
