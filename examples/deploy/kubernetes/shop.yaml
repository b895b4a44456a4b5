apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: shop
spec:
  # The autoscaler owns the number of replicas; naming one here would reset it at each apply.
  selector:
    matchLabels: {app: shop}
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
  template:
    metadata:
      labels: {app: shop}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      priorityClassName: shop-critical
      # Over the 10 s of -drain, 20 s for requests to end and 10 s for jobs.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: shop}
      volumes:
        - name: policy
          configMap: {name: shop-policy}
      containers:
        - name: shop
          image: shop:1 # your build of examples/shop
          args:
            - -addr=:8080
            - -internal=:8081
            - -redis=redis:6379
            - -drain=10s
            - -policy=/etc/shop/scupper.yaml
            - -password=$(SHOP_PASSWORD)
          env:
            - name: SHOP_SECRET
              valueFrom:
                secretKeyRef: {name: shop, key: secret}
            - name: SHOP_OPERATOR_PASSWORD # without it the console is read-only
              valueFrom:
                secretKeyRef: {name: shop, key: operator, optional: true}
            - name: SHOP_PASSWORD
              valueFrom:
                secretKeyRef: {name: shop, key: password}
            - {name: GOMEMLIMIT, value: 450MiB}
          # With a subPath the file would never change.
          volumeMounts:
            - {name: policy, mountPath: /etc/shop, readOnly: true}
          ports:
            - {name: public, containerPort: 8080}
            - {name: internal, containerPort: 8081}
          # Equal requests and limits make the pod Guaranteed, the last class to be evicted.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "1", memory: 512Mi}
          # Neither probe depends on Redis or the database, whose outage would take every pod.
          readinessProbe:
            httpGet: {path: /readyz, port: public}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # Patient, because restarting a busy pod adds to the load on the rest.
          livenessProbe:
            httpGet: {path: /healthz, port: public}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
  namespace: shop
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shop}
