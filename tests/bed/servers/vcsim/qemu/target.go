package qemu

import (
	"fmt"
	"os/exec"
	"strconv"
	"sync/atomic"
)

const (
	portal = "127.0.0.1:3260"
	// diskLUN follows the controller that tgtd puts at LUN 0.
	diskLUN = 1
)

var lastTarget atomic.Int32

// target is one file that tgtd serves. QEMU's own disks cannot have a WWN of 32 digits.
type target int

func newTarget(disk Disk) (target, error) {
	t := target(lastTarget.Add(1))
	if err := t.administer("target", "new", "--targetname", t.name()); err != nil {
		return t, err
	}
	if err := t.administerDisk("new", "--backing-store", disk.File); err != nil {
		return t, err
	}
	if err := t.administerDisk("update", "--params", "vendor_id=VMware,product_id=Virtual disk,scsi_id="+disk.UUID); err != nil {
		return t, err
	}
	return t, t.administer("target", "bind", "--initiator-address", "127.0.0.1")
}

func (t target) name() string {
	return fmt.Sprintf("iqn.2000-01.example.lab:disk%d", t)
}

// reopen makes tgtd read the file's size again.
func (t target) reopen(file string) error {
	return t.administerDisk("update", "--params", "online=0,path="+file+",online=1")
}

func (t target) remove() error {
	return t.administer("target", "delete", "--force")
}

func (t target) administerDisk(operation string, options ...string) error {
	return t.administer("logicalunit", operation, append(options, "--lun", strconv.Itoa(diskLUN))...)
}

func (t target) administer(mode, operation string, options ...string) error {
	options = append([]string{"--lld", "iscsi", "--mode", mode, "--op", operation, "--tid", strconv.Itoa(int(t))}, options...)
	if output, err := exec.Command("tgtadm", options...).CombinedOutput(); err != nil {
		return fmt.Errorf("tgtadm %v: %w: %s", options, err, output)
	}
	return nil
}
