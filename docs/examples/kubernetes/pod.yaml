# A start for `executor.pod`. The first container is the worker; Ralph sets its command.
containers:
  - resources:
      requests: { cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi }
      limits: { memory: 8Gi }
    # The agent's key stays in the cluster:
    #   kubectl -n ralph create secret generic agent --from-literal=ANTHROPIC_API_KEY=...
    envFrom:
      - secretRef: { name: agent }
