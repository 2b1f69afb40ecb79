//! A request that reaches vCenter after its connection was cut must not undo a later answer.

use testbed::*;
use tonic::Code;

use crate::support::*;

/// Lets the late requests in, and waits for their tasks by queueing another behind them.
async fn deliver(bed: &VolumeBed, driver: &Driver, late: RuleId) {
    bed.vcenter.deliver_late_requests(late).await;
    driver.attach(&bed.disk("marker").await, &bed.vms[0]).await.unwrap();
}

/// Every try of one batch is cut off.
fn cut_off(vcenter: &VCenter) -> RuleId {
    vcenter.add_rule(Rule::on(RECONFIGURE).times(6).arrive_late())
}

#[tokio::test]
async fn an_attach_that_arrives_after_the_detach_has_no_effect() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vm, path, late) = (&bed.vms[0], &bed.disk("data").await, cut_off(&bed.vcenter));
    assert_refused(driver.attach(path, vm).await, Code::Unavailable, &[]);
    driver.detach(path, vm).await.unwrap();
    deliver(bed, driver, late).await;
    assert_eq!(bed.times_on(vm, path).await, 0);
}

#[tokio::test]
async fn so_it_is_when_another_process_answers_the_detach() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vm, path, late) = (&bed.vms[0], &bed.volume("data").await, cut_off(&bed.vcenter));
    bed.cluster.create_attachment(TestAttachment::new(DRIVER, "data", "wrk-1").pending()).await;
    assert_refused(driver.attach(path, vm).await, Code::Unavailable, &[]);
    let driver = &bed.restart(driver).await;
    bed.vcenter.add_rule(Rule::on(RECONFIGURE).times(1).fault("TaskInProgress"));
    assert_refused(driver.detach(path, vm).await, Code::Unavailable, &["TaskInProgress"]);
    driver.detach(path, vm).await.unwrap();
    deliver(bed, driver, late).await;
    assert_eq!(bed.times_on(vm, path).await, 0);
}

#[tokio::test]
async fn a_detach_that_arrives_after_the_next_attach_has_no_effect() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vm, path) = (&bed.vms[0], &bed.disk("data").await);
    driver.attach(path, vm).await.unwrap();
    let late = cut_off(&bed.vcenter);
    assert_refused(driver.detach(path, vm).await, Code::Unavailable, &[]);
    driver.attach(path, vm).await.unwrap();
    deliver(bed, driver, late).await;
    assert_eq!(bed.times_on(vm, path).await, 1);
}
