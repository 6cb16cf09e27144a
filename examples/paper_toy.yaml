# The shipped toy recipe beside the paper's table, with 100 seeds. It needs no data.
#   snakemake --cores all --configfile examples/paper_toy.yaml
run: [toy]

studies:
  toy: {seeds: 100}
