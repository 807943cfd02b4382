# All that Ralph needs in the workers' namespace. Bind it to whoever runs the supervisor:
#   kubectl -n ralph create rolebinding ralph --role=radioactive-ralph --user=NAME
# Whoever can make a Job can mount any Secret of its namespace, so give workers one of their own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: radioactive-ralph
rules:
  # `patch` renews a Job's deadline.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  # kubectl's WebSocket begins as a `get`.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Only events say why a Pod was refused, or why it waits.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
