# Values for Volcano's own chart. This is its default configuration with two changes: `capacity` replaces `proportion`,
# and small pods are packed onto few nodes. If your accelerator is not nvidia.com/gpu, write its name under `binpack`.
custom:
  scheduler_config_override: |
    actions: "enqueue, allocate, backfill"
    tiers:
    - plugins:
      - name: priority
      - name: gang
        enablePreemptable: false
      - name: conformance
    - plugins:
      - name: overcommit
      - name: drf
        enablePreemptable: false
      - name: predicates
      - name: capacity
        enableHierarchy: true
      - name: nodeorder
        arguments:
          leastrequested.weight: 0
      - name: binpack
        arguments:
          binpack.weight: 10
          binpack.resources: nvidia.com/gpu
          binpack.resources.nvidia.com/gpu: 10
