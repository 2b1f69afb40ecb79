# For `promtool test rules`. A case without exp_alerts expects silence.
rule_files: [../../deploy/chart/files/alerts.yaml]

tests:
  - name: one replica that is up is enough
    interval: 1m
    input_series:
      - series: up{job="vsphere-provider", instance="a"}
        values: 0x30
      - series: up{job="vsphere-provider", instance="b"}
        values: 1x10 0x20
    alert_rule_test:
      - {alertname: VSphereProviderAbsent, eval_time: 10m}
      - {alertname: VSphereProviderAbsent, eval_time: 20m}
      - alertname: VSphereProviderAbsent
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of vsphere-provider can be scraped.
              description: If none runs, new Nodes stay tainted and no volume attaches. Look at its pods.

  - name: a standby is not leaderless, and other programs' Leases do not count
    interval: 1m
    input_series:
      - series: leader_election_master_status{job="vsphere-provider", instance="a"}
        values: 1x10 0x20
      - series: leader_election_master_status{job="vsphere-provider", instance="b"}
        values: 0x30
      - series: leader_election_master_status{job="kube-scheduler"}
        values: 0x30
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="a", vcenter="east"}
        values: 1x30
    alert_rule_test:
      - {alertname: VSphereProviderLeaderless, eval_time: 10m}
      - {alertname: VSphereProviderLeaderless, eval_time: 15m}
      - alertname: VSphereProviderLeaderless
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical}
            exp_annotations:
              summary: No replica of vsphere-provider holds the Lease.
              description: It writes no Nodes. See whether another controller holds the Lease, or RBAC forbids it.

  - name: a vCenter is down if any replica has lost it, and a short break passes
    interval: 1m
    input_series:
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="a", vcenter="east"}
        values: 1 0 0 0 1x5 0x10 1x5
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="b", vcenter="east"}
        values: 1x30
      - series: vsphere_vcenter_up{job="vsphere-provider", instance="a", vcenter="west"}
        values: 1x30
    alert_rule_test:
      - {alertname: VSphereVCenterDown, eval_time: 3m}
      - {alertname: VSphereVCenterDown, eval_time: 14m}
      - {alertname: VSphereVCenterDown, eval_time: 22m}
      - alertname: VSphereVCenterDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical, vcenter: east}
            exp_annotations:
              summary: vCenter east is not being watched.
              description: At least one replica cannot follow its VMs. That replica's log gives the cause.

  - name: a refusal must outlast a rotation
    interval: 1m
    input_series:
      - series: vsphere_vcenter_login_refused{job="vsphere-provider", instance="a", vcenter="east"}
        values: 0 1 1 0 0 1x10
      - series: vsphere_vcenter_login_refused{job="vsphere-provider", instance="b", vcenter="east"}
        values: 0x15
      - series: vsphere_vcenter_login_refused{job="vsphere-provider", instance="a", vcenter="west"}
        values: 0x15
    alert_rule_test:
      - {alertname: VSphereLoginRefused, eval_time: 2m}
      - {alertname: VSphereLoginRefused, eval_time: 7m}
      - alertname: VSphereLoginRefused
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: critical, vcenter: east}
            exp_annotations:
              summary: vCenter east refuses the credentials.
              description: Correct the Secret, or unlock the account. No restart is needed.

  - name: stuck Nodes are counted once, however many replicas see them
    interval: 1m
    input_series:
      - series: vsphere_nodes_stuck{job="vsphere-provider", instance="a"}
        values: 0x14 2x15
      - series: vsphere_nodes_stuck{job="vsphere-provider", instance="b"}
        values: 0x14 2x15
    alert_rule_test:
      - {alertname: VSphereNodeStuck, eval_time: 14m}
      - {alertname: VSphereNodeStuck, eval_time: 24m}
      - alertname: VSphereNodeStuck
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning}
            exp_annotations:
              summary: Nodes cannot be initialised.
              description: "Nodes that take no pods: 2. Each one's events give the cause and the remedy."

  - name: the brake is on if the leader says so
    interval: 1m
    input_series:
      - series: vsphere_node_deletion_brake{job="vsphere-provider", instance="a", lifted_by="--allow-mass-node-deletion"}
        values: 0x9 1x10
      - series: vsphere_node_deletion_brake{job="vsphere-provider", instance="b", lifted_by="--allow-mass-node-deletion"}
        values: 0x20
    alert_rule_test:
      - {alertname: VSphereNodeDeletionBraked, eval_time: 9m}
      - {alertname: VSphereNodeDeletionBraked, eval_time: 14m}
      - alertname: VSphereNodeDeletionBraked
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, lifted_by: --allow-mass-node-deletion}
            exp_annotations:
              summary: So many VMs are missing that their Nodes are kept.
              description: >-
                Check that the account can still see them. If they are really gone, delete their Nodes or pass
                --allow-mass-node-deletion.

  - name: a deep mailbox is a backlog
    interval: 1m
    input_series:
      - series: vsphere_actor_mailbox_depth{job="vsphere-provider", instance="a", actor="NodeRegistry"}
        values: 0 101x15
      - series: vsphere_actor_mailbox_depth{job="vsphere-provider", instance="a", actor="SearchWorker"}
        values: 100x16
    alert_rule_test:
      - {alertname: VSphereMailboxBacklog, eval_time: 10m}
      - alertname: VSphereMailboxBacklog
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, actor: NodeRegistry}
            exp_annotations:
              summary: Messages queue up for NodeRegistry.
              description: Look at vCenter's response times, and at whether the pod is short of CPU.

  - name: so are long waits
    interval: 1m
    input_series:
      - series: vsphere_actor_wait_seconds_sum{job="vsphere-provider", instance="a", actor="SearchWorker"}
        values: 0+60x20
      - series: vsphere_actor_wait_seconds_count{job="vsphere-provider", instance="a", actor="SearchWorker"}
        values: 0+10x20
      - series: vsphere_actor_wait_seconds_sum{job="vsphere-provider", instance="a", actor="NodeRegistry"}
        values: 0+600x20
      - series: vsphere_actor_wait_seconds_count{job="vsphere-provider", instance="a", actor="NodeRegistry"}
        values: 0+150x20
    alert_rule_test:
      - {alertname: VSphereMailboxBacklog, eval_time: 10m}
      - alertname: VSphereMailboxBacklog
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning, actor: SearchWorker}
            exp_annotations:
              summary: Messages queue up for SearchWorker.
              description: Look at vCenter's response times, and at whether the pod is short of CPU.

  - name: one replica that refuses the config is enough
    interval: 1m
    input_series:
      - series: vsphere_config_last_reload_successful{job="vsphere-provider", instance="a"}
        values: 1x9 0x10
      - series: vsphere_config_last_reload_successful{job="vsphere-provider", instance="b"}
        values: 1x20
    alert_rule_test:
      - {alertname: VSphereConfigRefused, eval_time: 9m}
      - {alertname: VSphereConfigRefused, eval_time: 14m}
      - alertname: VSphereConfigRefused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: vsphere-provider, severity: warning}
            exp_annotations:
              summary: The cloud config is wrong, and an older one is in force.
              description: A pod that restarts now will fail. The log names the line.
