apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: shop
spec:
  selector: {app: shop}
  ports:
    - {name: http, port: 80, targetPort: public}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: shop
spec:
  ingressClassName: public
  tls:
    - {hosts: [shop.example.com], secretName: shop-tls}
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: shop, port: {name: http}}
---
apiVersion: v1
kind: Service
metadata:
  name: shop-internal
  namespace: shop
spec:
  selector: {app: shop}
  ports:
    - {name: http, port: 80, targetPort: internal}
---
# Metrics and the console. The controller of this class must have no public address.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop-internal
  namespace: shop
spec:
  ingressClassName: internal
  tls:
    - {hosts: [shop.internal.example.com], secretName: shop-internal-tls}
  rules:
    - host: shop.internal.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: shop-internal, port: {name: http}}
---
# Without this, any pod could reach the console, or pose as a proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shop
  namespace: shop
spec:
  podSelector:
    matchLabels: {app: shop}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: public}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ingress-public}
    - ports: [{port: internal}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ingress-internal}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
