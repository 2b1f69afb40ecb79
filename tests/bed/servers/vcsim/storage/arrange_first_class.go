package storage

import (
	"context"
	"slices"
	"strings"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// FCD is a First Class Disk and where it is.
type FCD struct {
	Disk
	firstClass
	Path         string   `json:"path"`
	Parents      []string `json:"parents,omitempty"`
	DatastoreURL string   `json:"datastoreUrl"`
	AttachedTo   []string `json:"attachedTo,omitempty"`
}

// FCDSpec is a thin disk to create outside CNS.
type FCDSpec struct {
	Name, Datastore string
	Bytes           int64
}

// FCDMove names a disk by its ID, and the path that its base is to have.
type FCDMove struct{ ID, To string }

// FCDAttachment is a disk on a VM. Without a slot, it takes the one that CNS would choose.
type FCDAttachment struct {
	ID, VM string
	Slot   *Slot
}

// FCDSnapshot is a snapshot to take, through CNS or below it.
type FCDSnapshot struct {
	ID, Description string
	ThroughCNS      bool
}

// Tracking names a First Class Disk or a VM.
type Tracking struct {
	ID, VM string
	On     bool
}

// Content names a disk by its ID or its path. Only writing reads the marker.
type Content struct{ Disk, Marker string }

// FCDs lists shared storage once, oldest disk first.
func (s *Store) FCDs(context.Context, Nothing) ([]FCD, error) {
	disks, seen := []FCD{}, map[string]bool{}
	for _, datastore := range s.datastores() {
		if !seen[datastore.Summary.Url] {
			for _, disk := range s.fcdsOn(datastore) {
				disks = append(disks, s.reportFCD(disk))
			}
		}
		seen[datastore.Summary.Url] = true
	}
	slices.SortFunc(disks, func(a, b FCD) int { return a.Registered.Compare(b.Registered) })
	return disks, nil
}

// CreateFCD makes a disk that outlives its VM.
func (s *Store) CreateFCD(_ context.Context, spec FCDSpec) (FCD, error) {
	datastore, refusal := s.datastore(spec.Datastore)
	if refusal != nil {
		return FCD{}, asError(refusal)
	}
	disk := newDisk(spec.Bytes, types.VirtualDiskTypeThin)
	disk.FirstClass = newRegistration("", spec.Name, true)
	return s.reportUnless(s.createFCD(datastore, "", disk))
}

// RegisterFCD makes a First Class Disk of a VMDK.
func (s *Store) RegisterFCD(_ context.Context, name FileName) (FCD, error) {
	file, err := s.locateAnywhere(name)
	if err != nil {
		return FCD{}, err
	}
	return s.reportUnless(s.registerFile(file, ""))
}

// DeleteFCD ignores locks, and tells CNS nothing.
func (s *Store) DeleteFCD(_ context.Context, id string) (Nothing, error) {
	return s.withFCD(id, s.removeFCD)
}

// MoveFCD creates the folders, and tells CNS nothing.
func (s *Store) MoveFCD(_ context.Context, request FCDMove) (FCD, error) {
	to, err := s.locateAnywhere(FileName{Path: request.To})
	if err != nil {
		return FCD{}, err
	}
	to, noFolder := s.inEnsuredFolder(to)
	disk, noDisk := s.findByID(request.ID)
	if refusal := firstFault(noFolder, noDisk); refusal != nil {
		return FCD{}, asError(refusal)
	}
	return s.reportUnless(s.moveFCD(disk, to))
}

// AttachFCD works whether CNS knows the disk or not.
func (s *Store) AttachFCD(_ context.Context, request FCDAttachment) (Nothing, error) {
	return s.withFCDAndVM(request, func(vm *simulator.VirtualMachine, disk fcd) (entry, fault) {
		if request.Slot != nil {
			return nil, s.attachByID(vm, disk, *request.Slot)
		}
		return s.attachVolume(vm, disk)
	})
}

// DetachFCD works whether CNS knows the disk or not.
func (s *Store) DetachFCD(_ context.Context, request FCDAttachment) (Nothing, error) {
	return s.withFCDAndVM(request, s.detachVolume)
}

// SnapshotFCD gives the snapshot's ID.
func (s *Store) SnapshotFCD(_ context.Context, request FCDSnapshot) (id string, err error) {
	_, err = s.withFCD(request.ID, func(disk fcd) fault {
		if !request.ThroughCNS {
			snapshot, refusal := s.snapshotFCD(disk, "", request.Description)
			id = snapshot.ID
			return refusal
		}
		result, refusal := s.snapshotVolume(cns.CnsSnapshotCreateSpec{VolumeId: volumeID(request.ID), Description: request.Description})
		if refusal == nil {
			id = result.(*cns.CnsSnapshotCreateResult).Snapshot.SnapshotId.Id
		}
		return refusal
	})
	return id, err
}

// TrackChanges switches changed block tracking, as backup software does.
func (s *Store) TrackChanges(_ context.Context, request Tracking) (Nothing, error) {
	if request.VM == "" {
		return s.withFCD(request.ID, func(disk fcd) fault {
			disk.FirstClass.ChangeTracking = request.On
			return s.write(disk.base, disk.Disk)
		})
	}
	vm, refusal := s.vm(request.VM)
	if refusal == nil {
		s.update(vm, assign("config.changeTrackingEnabled", request.On))
	}
	return Nothing{}, asError(refusal)
}

// ReadContent gives what a guest would read from the disk.
func (s *Store) ReadContent(_ context.Context, request Content) (string, error) {
	disk, err := s.baseOf(request.Disk)
	return disk.Content, err
}

// WriteContent stands for a guest's writes.
func (s *Store) WriteContent(_ context.Context, request Content) (Nothing, error) {
	disk, err := s.baseOf(request.Disk)
	if err != nil {
		return Nothing{}, err
	}
	disk.Content = request.Marker
	return Nothing{}, asError(s.write(disk.base, disk.Disk))
}

// baseOf takes an ID or a path. The disk at a path need not be registered.
func (s *Store) baseOf(name string) (fcd, error) {
	if !strings.HasPrefix(name, "[") {
		disk, refusal := s.findByID(name)
		return disk, asError(refusal)
	}
	file, err := s.locateAnywhere(FileName{Path: name})
	if err != nil {
		return fcd{}, err
	}
	disk, _ := fcdAt(file)
	_, refusal := file.read()
	return disk, asError(refusal)
}

func (s *Store) withFCD(id string, use func(fcd) fault) (Nothing, error) {
	disk, refusal := s.findByID(id)
	if refusal == nil {
		refusal = use(disk)
	}
	return Nothing{}, asError(refusal)
}

func (s *Store) withFCDAndVM(request FCDAttachment, use func(*simulator.VirtualMachine, fcd) (entry, fault)) (Nothing, error) {
	return s.withFCD(request.ID, func(disk fcd) fault {
		vm, refusal := s.vm(request.VM)
		if refusal == nil {
			_, refusal = use(vm, disk)
		}
		return refusal
	})
}

func (s *Store) reportUnless(disk fcd, refusal fault) (FCD, error) {
	if refusal != nil {
		return FCD{}, asError(refusal)
	}
	return s.reportFCD(disk), nil
}

func (s *Store) reportFCD(disk fcd) FCD {
	report := FCD{Disk: disk.Disk, firstClass: *disk.FirstClass, Path: disk.top().String(), DatastoreURL: disk.base.datastore.Summary.Url}
	for _, file := range slices.Backward(disk.chain()[:len(disk.FirstClass.Snapshots)]) {
		report.Parents = append(report.Parents, file.String())
	}
	for _, vm := range s.holdersOf(disk.base) {
		for _, device := range disksIn(s.devicesOf(vm)) {
			if s.diskUsing([]types.BaseVirtualDevice{device}, disk.base) != nil {
				report.AttachedTo = append(report.AttachedTo, vm.Name)
			}
		}
	}
	return report
}
