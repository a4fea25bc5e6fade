# Written by deploy/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restartgates.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: RestartGate
    plural: restartgates
    singular: restartgate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.total
      name: Total
      type: integer
    - jsonPath: .status.restarted
      name: Restarted
      type: integer
    - jsonPath: .status.skipped
      name: Skipped
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Restarts a set of workloads once, when a dependency becomes ready.
        properties:
          spec:
            description: Restarts the owners of the selected pods once, when every dependency holds.
            properties:
              maxConcurrent:
                default: 5
                description: The workloads that may restart at once.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              namespaceSelector:
                default: {}
                description: Selects the namespaces to look in; by default, all.
                properties:
                  matchExpressions:
                    description: Further requirements.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: How to test it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              podSelector:
                description: Selects the pods whose owners restart.
                properties:
                  matchExpressions:
                    description: Further requirements.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: How to test it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'must not be empty: that would restart every pod'
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions)
                    > 0)
              runID:
                default: ''
                description: Change it to run again.
                maxLength: 128
                type: string
              stableFor:
                default: 0s
                description: How long they must hold without a break.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write a duration from 0s to 24h, such as 10s
                  rule: duration(self) >= duration('0s') && duration(self) <= duration('24h')
              suspend:
                default: false
                description: While true, the gate does not open and starts no further restart.
                type: boolean
              waitFor:
                description: All must hold. A missing kind, object or field is "not yet". With none, the gate opens at once.
                items:
                  description: An object to wait for. With neither `when` nor `condition`, it only has to exist.
                  properties:
                    apiVersion:
                      description: As in its manifest.
                      maxLength: 317
                      pattern: ^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[a-z0-9]+$
                      type: string
                    condition:
                      description: The type of a condition in its status that must be `True`, such as `Available`.
                      maxLength: 316
                      minLength: 1
                      nullable: true
                      type: string
                    kind:
                      description: As in its manifest.
                      maxLength: 63
                      pattern: ^[A-Za-z][A-Za-z0-9-]*$
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      pattern: ^[A-Za-z0-9][A-Za-z0-9:._@+-]*$
                      type: string
                    namespace:
                      description: Required if the kind is namespaced.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                    when:
                      description: A CEL expression on `self`, the object, that must be true.
                      maxLength: 1024
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give when or condition, not both
                    rule: '!(has(self.when) && has(self.condition))'
                maxItems: 16
                type: array
              workloadTimeout:
                default: 10m
                description: How long one workload may take before it counts as failed.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write a duration from 1s to 168h, such as 10m
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('168h')
            required:
            - podSelector
            type: object
          status:
            description: How a gate stands. It is also the gate's receipt.
            nullable: true
            properties:
              conditions:
                default: []
                description: '`Ready` means Done.'
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      default: ''
                      description: The cause, and what to do.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this is about.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`. `Stalled` is there while the spec has to change.
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failed:
                default: 0
                description: Those that were refused, or did not finish in time.
                format: int32
                type: integer
              observedGeneration:
                default: 0
                description: The generation of the spec that this is about.
                format: int64
                type: integer
              observedRetry:
                description: The last value of the annotation `pawl.dev/retry` that was acted on.
                nullable: true
                type: string
              observedRunID:
                default: ''
                description: The `runID` that this is about.
                type: string
              openedAt:
                description: When it opened, on the API server's clock. Pods created in this second or before are the ones
                  to replace.
                format: date-time
                nullable: true
                type: string
              phase:
                default: Waiting
                description: Waiting, Running, Done or Failed.
                enum:
                - Waiting
                - Running
                - Done
                - Failed
                type: string
              restarted:
                default: 0
                description: Those that have no old pod left.
                format: int32
                type: integer
              skipped:
                default: 0
                description: Those that cannot be restarted safely.
                format: int32
                type: integer
              total:
                default: 0
                description: The owners of the selected old pods.
                format: int32
                type: integer
              waitingFor:
                description: 'While it waits: each dependency, and why it does not hold.'
                items:
                  description: How one dependency stands.
                  properties:
                    holds:
                      description: Whether it holds.
                      type: boolean
                    object:
                      description: Its kind, namespace and name.
                      type: string
                    reason:
                      description: Why it does not.
                      type: string
                  required:
                  - holds
                  - object
                  type: object
                maxItems: 16
                type: array
              workloads:
                description: Up to 50 of those that are not restarted, the ones in trouble first.
                items:
                  description: How one workload stands.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    reason:
                      description: Why.
                      type: string
                    state:
                      description: Failed, Blocked, Evicting, Restarting, Skipped or Pending.
                      enum:
                      - Failed
                      - Blocked
                      - Evicting
                      - Restarting
                      - Skipped
                      - Pending
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - state
                  type: object
                maxItems: 50
                type: array
            type: object
        required:
        - spec
        title: RestartGate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
