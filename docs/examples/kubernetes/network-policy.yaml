# Nothing may connect to a worker. It may look up names, and reach public addresses over HTTPS: the
# model, and package registries. Add your own mirror or proxy, and any range that your cluster uses.
# The supervisor needs no rule, since `kubectl exec` goes through the kubelet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: radioactive-ralph
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: radioactive-ralph
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            # Private networks, and the link-local range in which clouds hand out credentials.
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - { protocol: TCP, port: 443 }
