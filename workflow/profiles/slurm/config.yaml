# snakemake --profile workflow/profiles/slurm
# Partition, account, GPU model and limits are set under `cluster` in your config.
executor: slurm
jobs: 100
local-cores: 2
default-resources:
  on_cluster: 1 # makes `device: auto` mean cuda, in a dry run too
retries: 2 # each with twice the memory and time
keep-going: true
slurm-requeue: true # or a pre-empted job would count as running for ever
show-failed-logs: true
latency-wait: 60
scheduler: greedy # the default solver stalls on many equal jobs
