// Package qemu hot-plugs disks into a running QEMU, so that its guest sees them as it would on vSphere.
// It needs a tgtd on the loopback address, and tgtadm on the PATH.
package qemu

import (
	"errors"
	"fmt"
	"time"
)

// Slot is a place on a PVSCSI controller.
type Slot struct{ Bus, Unit int32 }

// Disk is a file that holds a disk's bytes. UUID has the 32 digits of its WWN.
type Disk struct {
	UUID, File string
	Bytes      int64
}

type plugged struct {
	Disk
	target target
}

func (p plugged) id() string {
	return fmt.Sprintf("disk%d", p.target)
}

// Guest is one run of QEMU.
type Guest struct {
	monitor string
	buses   map[int32]bool
	disks   map[Slot]plugged
}

// At takes the QMP socket of a QEMU that was started with one controller, `-device pvscsi,id=scsi0`.
func At(monitor string) *Guest {
	return &Guest{monitor: monitor, buses: map[int32]bool{0: true}, disks: map[Slot]plugged{}}
}

// Show removes, grows and adds disks until the guest has exactly these.
func (g *Guest) Show(wanted map[Slot]Disk) (err error) {
	for slot, present := range g.disks {
		switch disk := wanted[slot]; {
		case disk.File != present.File:
			delete(g.disks, slot)
			err = errors.Join(err, g.unplug(present))
		case disk.Bytes != present.Bytes:
			g.disks[slot] = plugged{disk, present.target}
			err = errors.Join(err, g.WhilePaused(func() error { return present.target.reopen(disk.File) }))
		}
	}
	for slot, disk := range wanted {
		if _, isPresent := g.disks[slot]; !isPresent {
			err = errors.Join(err, g.plug(slot, disk))
		}
	}
	return err
}

// Has tells whether the guest can write to the file.
func (g *Guest) Has(file string) bool {
	for _, disk := range g.disks {
		if disk.File == file {
			return true
		}
	}
	return false
}

// WhilePaused runs the action with no read or write in flight, as ESXi stuns a VM.
func (g *Guest) WhilePaused(action func() error) error {
	if err := execute(g.monitor, "stop", arguments{}); err != nil {
		return err
	}
	return errors.Join(action(), execute(g.monitor, "cont", arguments{}))
}

func (g *Guest) plug(slot Slot, disk Disk) error {
	controller := fmt.Sprintf("scsi%d", slot.Bus)
	if !g.buses[slot.Bus] {
		if err := execute(g.monitor, "device_add", arguments{"driver": "pvscsi", "id": controller}); err != nil {
			return err
		}
		g.buses[slot.Bus] = true
	}
	target, err := newTarget(disk)
	if err != nil {
		return err
	}
	added := plugged{disk, target}
	g.disks[slot] = added
	err = execute(g.monitor, "blockdev-add", arguments{
		"driver": "iscsi", "node-name": added.id(), "transport": "tcp", "portal": portal, "target": target.name(), "lun": diskLUN,
	})
	if err != nil {
		return err
	}
	return execute(g.monitor, "device_add", arguments{
		"driver": "scsi-block", "id": added.id(), "drive": added.id(), "bus": controller + ".0", "scsi-id": slot.Unit, "lun": 0,
	})
}

func (g *Guest) unplug(disk plugged) error {
	if err := execute(g.monitor, "device_del", arguments{"id": disk.id()}); err != nil {
		return err
	}
	// The device lets go of its drive a little after it has left the guest.
	for deadline := time.Now().Add(monitorTimeout); ; time.Sleep(20 * time.Millisecond) {
		switch err := execute(g.monitor, "blockdev-del", arguments{"node-name": disk.id()}); {
		case err == nil:
			return disk.target.remove()
		case time.Now().After(deadline):
			return err
		}
	}
}
