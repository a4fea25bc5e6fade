# Written by deploy/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reloadpolicies.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: ReloadPolicy
    plural: reloadpolicies
    singular: reloadpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.hotReload.enabled
      name: Hot
      type: boolean
    - jsonPath: .status.workloads
      name: Workloads
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How and when workloads get changed Secrets and ConfigMaps.
        properties:
          spec:
            description: Opts workloads of its namespace in to restarts on change, and says when and how they get their new
              data.
            properties:
              hotReload:
                description: Lets running pods re-read some sources, in place of a restart.
                nullable: true
                properties:
                  announceEnv:
                    description: A variable that Pawl sets to `true` in the containers that mount a hot source.
                    maxLength: 128
                    nullable: true
                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                    type: string
                  confirm:
                    description: Ask each pod whether it has loaded the new files, and restart the workload if one has not.
                    nullable: true
                    properties:
                      port:
                        description: A port that the container declares, by number or name.
                        maxLength: 15
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: a port is a number from 1 to 65535, without quotes, or the name of a container's port
                          rule: 'type(self) == int ? self >= 1 && self <= 65535 : self.matches(''^[a-z0-9-]*[a-z][a-z0-9-]*$'')'
                      timeout:
                        default: 2m
                        description: How long the pods have to confirm.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration from 1s to 24h, such as 2m
                          rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                    required:
                    - port
                    type: object
                  enabled:
                    default: false
                    description: 'Off by default: every change restarts.'
                    type: boolean
                  sources:
                    description: The sources that are hot. All others still restart.
                    items:
                      description: Secrets or ConfigMaps, by name, by labels, or by both.
                      properties:
                        kind:
                          description: '`Secret` or `ConfigMap`.'
                          enum:
                          - ConfigMap
                          - Secret
                          type: string
                        name:
                          description: A name, in which `*`, `?` and `[a-z]` match as in a shell.
                          maxLength: 253
                          minLength: 1
                          nullable: true
                          type: string
                        selector:
                          description: Selects by the source's labels.
                          nullable: true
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
                      required:
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: give a name or a selector
                        rule: has(self.name) || has(self.selector)
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'set announceEnv, confirm or both: otherwise nothing shows that the pods re-read their files'
                  rule: has(self.announceEnv) || has(self.confirm) || !self.enabled
                - message: list the sources that are hot
                  rule: (has(self.sources) && size(self.sources) > 0) || !self.enabled
              ignore:
                description: Sources that the workloads never follow.
                items:
                  description: Secrets or ConfigMaps, by name, by labels, or by both.
                  properties:
                    kind:
                      description: '`Secret` or `ConfigMap`.'
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      description: A name, in which `*`, `?` and `[a-z]` match as in a shell.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    selector:
                      description: Selects by the source's labels.
                      nullable: true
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
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: give a name or a selector
                    rule: has(self.name) || has(self.selector)
                maxItems: 32
                type: array
              windows:
                description: If there are any, restarts start only within one of these. Hot reloads never wait.
                items:
                  description: A weekly span of time.
                  properties:
                    days:
                      description: The days on which it starts; by default, all.
                      items:
                        description: A day of the week.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      type: array
                      x-kubernetes-list-type: set
                    end:
                      description: The local time at which it closes. One before `start` is on the next day.
                      maxLength: 5
                      pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$
                      type: string
                    start:
                      description: The local time at which it opens, as `HH:MM`.
                      maxLength: 5
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    timeZone:
                      default: UTC
                      description: An IANA time zone, such as `Europe/Berlin`.
                      maxLength: 64
                      type: string
                  required:
                  - end
                  - start
                  type: object
                  x-kubernetes-validations:
                  - message: start and end must differ; a whole day is 00:00 to 24:00
                    rule: self.start != self.end
                maxItems: 32
                type: array
              workloadSelector:
                description: Selects Deployments, StatefulSets and DaemonSets by their own labels. Of several policies, the
                  oldest governs.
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
            required:
            - workloadSelector
            type: object
          status:
            description: How a policy stands.
            nullable: true
            properties:
              conditions:
                default: []
                description: '`Ready` means valid and applied.'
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
              observedGeneration:
                default: 0
                description: The generation of the spec that this is about.
                format: int64
                type: integer
              workloads:
                default: 0
                description: The workloads that it governs.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: ReloadPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
