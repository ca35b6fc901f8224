# Needs KEDA, and a Prometheus that scrapes the workers. Without them, drop this file and set the Deployment's replicas.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: streamsift
spec:
  scaleTargetRef: {name: streamsift}
  minReplicaCount: 2
  # More workers than the input has partitions would stand idle.
  maxReplicaCount: 6
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change moves partitions and restores their windows, which itself makes lag for a while.
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    # A threshold is the lag that one worker should carry.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(streamsift_lag{rule_set="parcels", stage="input"})
        threshold: "200000"
    # An offset of the shuffle holds many records.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(streamsift_lag{rule_set="parcels", stage="shuffle"})
        threshold: "500"
