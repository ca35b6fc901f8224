# The topics of rules/claims.yaml. What is left out comes from the broker and the input topic.
# On a real cluster, add:  defaults: {replication: 3, config: {min.insync.replicas: 2}}
topics:
  claims.raw: {partitions: 6}
  claims.valid: {partitions: 6}
  # Rejects and dead letters stay for 30 days, to leave time to mend a table and replay them.
  claims.invalid: {config: {retention.ms: 2592000000}}
  claims.dead: {partitions: 1, config: {retention.ms: 2592000000}}
  claims.duplicates: {partitions: 1}
