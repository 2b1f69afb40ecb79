package storage

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"testbed/servers/vcsim/qemu"
)

// guest is the QEMU that runs as a VM. The Content of each disk that it has had names a file with the disk's bytes.
type guest struct {
	*qemu.Guest
	withheld []diskUUID
}

// GuestSpec is a VM's ID and its QEMU's QMP socket.
type GuestSpec struct{ VM, Monitor string }

// ConnectGuest gives a newly started QEMU the VM's disks, now and whenever a task changes them.
func (s *Store) ConnectGuest(_ context.Context, spec GuestSpec) (Nothing, error) {
	if s.guests == nil {
		s.guests = map[string]*guest{}
	}
	s.guests[spec.VM] = &guest{Guest: qemu.At(spec.Monitor)}
	return Nothing{}, s.showDisks(spec.VM)
}

// Withholding names all the disks that a VM's guest must not see.
type Withholding struct {
	VM    string
	UUIDs []diskUUID
}

// WithholdDisks pulls disks from a guest, or makes them late, while vCenter shows them attached.
func (s *Store) WithholdDisks(_ context.Context, request Withholding) (Nothing, error) {
	if s.guests[request.VM] == nil {
		return Nothing{}, fmt.Errorf("%s has no guest", request.VM)
	}
	s.guests[request.VM].withheld = request.UUIDs
	return Nothing{}, s.showDisks(request.VM)
}

// DataFile gives the file that holds a disk's bytes.
func (s *Store) DataFile(_ context.Context, name FileName) (string, error) {
	file, err := s.locateAnywhere(name)
	if err != nil {
		return "", err
	}
	disk, err := s.withData(file)
	return disk.File, err
}

// updateGuests ends the simulator if it fails, since a test would otherwise blame the product for a missing disk.
func (s *Store) updateGuests() {
	for id := range s.guests {
		if err := s.showDisks(id); err != nil {
			log.Fatalf("cannot show %s its disks: %v", id, err)
		}
	}
}

func (s *Store) showDisks(id string) error {
	vm, refusal := s.vm(id)
	if refusal != nil {
		return asError(refusal)
	}
	guest, devices, wanted := s.guests[id], s.devicesOf(vm), map[qemu.Slot]qemu.Disk{}
	for _, device := range disksIn(devices) {
		controller, chain := scsi(devices.FindByKey(device.ControllerKey)), s.chainOf(device)
		disk, err := s.withData(chain[len(chain)-1])
		if err != nil {
			return err
		}
		if controller != nil && !slices.Contains(guest.withheld, diskUUID(disk.UUID)) {
			wanted[qemu.Slot{Bus: controller.BusNumber, Unit: *device.UnitNumber}] = disk
		}
	}
	return guest.Show(wanted)
}

// withData makes or grows the sparse file that holds the bytes of the disk with this base.
func (s *Store) withData(base location) (qemu.Disk, error) {
	disk, refusal := base.read()
	if refusal == nil && disk.Content == "" {
		disk.Content = s.newDataFile()
		refusal = s.write(base, disk)
	}
	if refusal != nil {
		return qemu.Disk{}, asError(refusal)
	}
	data, err := os.OpenFile(disk.Content, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return qemu.Disk{}, err
	}
	err = errors.Join(data.Truncate(disk.Bytes), data.Close())
	return qemu.Disk{UUID: string(disk.UUID), File: disk.Content, Bytes: disk.Bytes}, err
}

func (s *Store) newDataFile() string {
	return filepath.Join(s.scratch, randomHex(8)+".raw")
}

// copyContent gives a copy or a snapshot bytes of its own. A mere marker is returned as it is.
func (s *Store) copyContent(content string) string {
	if filepath.Dir(content) != s.scratch {
		return content
	}
	copied := s.newDataFile()
	run := exec.Command("cp", "--sparse=always", content, copied).Run
	for _, guest := range s.guests {
		if copyNow := run; guest.Has(content) {
			run = func() error { return guest.WhilePaused(copyNow) }
		}
	}
	if err := run(); err != nil {
		log.Fatalf("cannot copy %s: %v", content, err)
	}
	return copied
}
