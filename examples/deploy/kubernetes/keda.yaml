# In place of hpa.yaml: KEDA makes an autoscaler of its own, which follows whichever
# trigger asks for more replicas.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: shop
  namespace: shop
spec:
  scaleTargetRef:
    name: shop
  minReplicaCount: 3
  maxReplicaCount: 15
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 60
        scaleDown:
          stabilizationWindowSeconds: 300
  triggers:
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # Every replica reports the whole queue, so max and not sum.
        query: max(scupper_queue_depth{job="shop",queue="exports"})
        threshold: "6" # jobs for each replica
        # The gauge is absent while Redis is down, which must not read as an empty queue.
        ignoreNullValues: "false"
