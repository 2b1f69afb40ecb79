# Each rule keeps `job` and `cluster`, so that one Prometheus can serve several installations.
groups:
  - name: vsphere-provider
    rules:
      - alert: VSphereProviderAbsent
        expr: absent(up{job="vsphere-provider"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of vsphere-provider can be scraped.
          description: If none runs, new Nodes stay tainted and no volume attaches. Look at its pods.

      - alert: VSphereProviderLeaderless
        expr: >-
          max by (cluster, job) (leader_election_master_status) == 0
          and on (cluster, job) vsphere_vcenter_up
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of vsphere-provider holds the Lease.
          description: It writes no Nodes. See whether another controller holds the Lease, or RBAC forbids it.

      - alert: VSphereVCenterDown
        expr: min by (cluster, job, vcenter) (vsphere_vcenter_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: vCenter {{ $labels.vcenter }} is not being watched.
          description: At least one replica cannot follow its VMs. That replica's log gives the cause.

      - alert: VSphereLoginRefused
        expr: max by (cluster, job, vcenter) (vsphere_vcenter_login_refused) == 1
        # A rotated Secret takes a minute or two to reach a pod.
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: vCenter {{ $labels.vcenter }} refuses the credentials.
          description: Correct the Secret, or unlock the account. No restart is needed.

      - alert: VSphereNodeStuck
        expr: max by (cluster, job) (vsphere_nodes_stuck) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nodes cannot be initialised.
          description: "Nodes that take no pods: {{ $value }}. Each one's events give the cause and the remedy."

      - alert: VSphereNodeDeletionBraked
        expr: max by (cluster, job, lifted_by) (vsphere_node_deletion_brake) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: So many VMs are missing that their Nodes are kept.
          description: >-
            Check that the account can still see them. If they are really gone, delete their Nodes or pass
            {{ $labels.lifted_by }}.

      # Most actors take messages up at once, so a backlog can show as waiting time and not as depth.
      - alert: VSphereMailboxBacklog
        expr: >-
          max by (cluster, job, actor) (vsphere_actor_mailbox_depth) > 100
          or
          sum by (cluster, job, actor) (rate(vsphere_actor_wait_seconds_sum[5m]))
          / sum by (cluster, job, actor) (rate(vsphere_actor_wait_seconds_count[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages queue up for {{ $labels.actor }}.
          description: Look at vCenter's response times, and at whether the pod is short of CPU.

      - alert: VSphereConfigRefused
        expr: min by (cluster, job) (vsphere_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cloud config is wrong, and an older one is in force.
          description: A pod that restarts now will fail. The log names the line.
