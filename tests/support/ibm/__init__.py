"""A made-up IBM LSF cluster with state. It is written from IBM's documents, not from a real one.

`model` holds the cluster and places jobs, with no code of bwhy's. `answers` prints it in each
command's format, `changes` takes or refuses changes, and `site` serves all that to bwhy.
Pages are named as under ibm.com/docs/en/SSWRJV_10.1.0/.
"""
