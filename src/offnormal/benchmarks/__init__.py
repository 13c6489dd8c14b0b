"""The protocols behind every published figure."""

# A name, and the function that lists its cells: see `cells.Cell`.
BENCHMARKS = {
    "field": "offnormal.benchmarks.field:cells",
    "field-charts": "offnormal.benchmarks.field:charts",
    "field-study": "offnormal.benchmarks.field:study",
    "field-outlook": "offnormal.benchmarks.field:outlooks",
    "field-dmca-bigrun": "offnormal.benchmarks.field:with_network",
    "te-simulated": "offnormal.benchmarks.process:te_simulated",
    "te-braatz": "offnormal.benchmarks.process:te_braatz",
    "te-braatz-unknown": "offnormal.benchmarks.process:te_braatz_unknown",
    "te-braatz-detect": "offnormal.benchmarks.process:te_braatz_detect",
    "te-braatz-sensors": "offnormal.benchmarks.failed_sensor:cells",
    "te-braatz-sensors-mam-net": "offnormal.benchmarks.sensors_mam_net:te_braatz",
    "cstr": "offnormal.benchmarks.process:reactor",
    "skab": "offnormal.benchmarks.plants:skab",
    "air-handlers": "offnormal.benchmarks.plants:air_handlers",
    "gas-mixtures": "offnormal.benchmarks.sensors:gas_mixtures",
    "gas-mixtures-mam-net": "offnormal.benchmarks.sensors_mam_net:gas_mixtures",
    "gas-life": "offnormal.benchmarks.sensors:life",
    "gas-life-mam-net": "offnormal.benchmarks.sensors_mam_net:life",
    "smellnet": "offnormal.benchmarks.sensors:smellnet",
    "smellnet-mam-net": "offnormal.benchmarks.sensors_mam_net:smellnet",
    "dmca-bigrun": "offnormal.benchmarks.papers.dmca_bigrun:cells",
    "mam-net": "offnormal.benchmarks.papers.mam_net:cells",
}
