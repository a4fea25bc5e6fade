# Written by deploy/generate. Do not edit.
apiVersion: v2
name: pawl
description: Restarts workloads once per change of their Secrets and ConfigMaps, whatever crashes
kubeVersion: '>=1.30.0-0'
version: 0.1.0
appVersion: 0.1.0
