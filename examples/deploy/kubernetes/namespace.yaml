apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: shop-critical
value: 100000
description: Serves customers. Preempts other pods when the cluster is full.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: shop-batch
value: -10
preemptionPolicy: Never
description: Reports and other work that can wait.
---
# Pods that are starting or draining hold connections too, so this quota, and not
# the autoscaler's ceiling, is what bounds the load on the database:
#
#   20 pods x 10 connections + 30 for batch work and operators <= max_connections 250
apiVersion: v1
kind: ResourceQuota
metadata:
  name: critical
  namespace: shop
spec:
  hard:
    pods: "20"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [shop-critical]}
---
# Everything else in the namespace shares this, so it cannot crowd the shop out.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: others
  namespace: shop
spec:
  hard:
    pods: "5"
    requests.cpu: "2"
    limits.cpu: "4"
    limits.memory: 4Gi
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: NotIn, values: [shop-critical]}
---
# A container that names no resources gets these, which make its pod Burstable.
apiVersion: v1
kind: LimitRange
metadata:
  name: defaults
  namespace: shop
spec:
  limits:
    - type: Container
      defaultRequest: {cpu: 100m, memory: 128Mi}
      default: {cpu: 500m, memory: 512Mi}
