package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

// SnapshotSpec is a VM snapshot to take.
type SnapshotSpec struct{ VM, Name string }

// TakeSnapshot puts each dependent disk on a delta beside its base.
func (s *Store) TakeSnapshot(_ context.Context, spec SnapshotSpec) (Nothing, error) {
	vm, refusal := s.vm(spec.VM)
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	devices := s.devicesOf(vm)
	for _, device := range disksIn(devices) {
		if strings.HasPrefix(backingOf(device).DiskMode, "independent") {
			continue
		}
		changed, refusal := s.withDelta(device)
		if refusal != nil {
			return Nothing{}, asError(refusal)
		}
		devices = withDevice(devices, changed)
	}
	taken := types.VirtualMachineSnapshotTree{
		Snapshot:   reference{Type: "VirtualMachineSnapshot", Value: "snapshot-" + randomHex(6)},
		Vm:         vm.Self,
		Name:       spec.Name,
		CreateTime: time.Now(),
		State:      s.powerOf(vm),
	}
	var earlier []types.VirtualMachineSnapshotTree
	if vm.Snapshot != nil {
		earlier = vm.Snapshot.RootSnapshotList
	}
	info := types.VirtualMachineSnapshotInfo{CurrentSnapshot: &taken.Snapshot, RootSnapshotList: withLeaf(earlier, taken, 1)}
	s.setDevices(vm, devices, assign("snapshot", info))
	return Nothing{}, nil
}

// RemoveSnapshots puts each disk back on its base.
func (s *Store) RemoveSnapshots(_ context.Context, id string) (Nothing, error) {
	vm, refusal := s.vm(id)
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	var err error
	devices := s.devicesOf(vm)
	for _, device := range disksIn(devices) {
		merged, backing := *device, backingOf(device)
		for _, file := range s.vmDeltasOf(device) {
			err, backing = errors.Join(err, asError(s.remove(file))), backing.Parent
		}
		merged.Backing = backing
		devices = withDevice(devices, &merged)
	}
	s.setDevices(vm, devices, assign("snapshot", nil))
	return Nothing{}, err
}

func (s *Store) withDelta(device *types.VirtualDisk) (*types.VirtualDisk, fault) {
	chain := s.chainOf(device)
	delta := chain[len(chain)-1]
	base, refusal := delta.read()
	if refusal != nil {
		return nil, refusal
	}
	delta = unusedDelta(delta)
	return onDelta(device, delta), s.create(delta, Disk{UUID: base.UUID, Bytes: base.Bytes, Type: types.VirtualDiskTypeThin})
}

func unusedDelta(base location) location {
	delta := base
	for n := 1; n == 1 || delta.exists(); n++ {
		delta.path = fmt.Sprintf("%s-%06d%s", strings.TrimSuffix(base.path, diskExtension), n, diskExtension)
	}
	return delta
}

// onDelta is the device with one more file on top of its chain.
func onDelta(device *types.VirtualDisk, delta location) *types.VirtualDisk {
	changed, backing := *device, *backingOf(device)
	backing.VirtualDeviceFileBackingInfo, backing.Parent = fileBacking(delta), backingOf(device)
	changed.Backing = &backing
	return &changed
}

// vmDeltasOf lists the files that snapshots of the VM have put on a disk, newest first.
func (s *Store) vmDeltasOf(device *types.VirtualDisk) []location {
	chain := s.chainOf(device)
	return slices.DeleteFunc(chain[:len(chain)-1], func(file location) bool {
		disk, missing := file.read()
		return missing != nil || disk.DeltaOf != ""
	})
}

// isPinnedVolume tells whether a snapshot of the VM keeps a container volume on it.
func (s *Store) isPinnedVolume(device *types.VirtualDisk) bool {
	return device.VDiskId != nil && s.cns.find(device.VDiskId.Id) != nil && len(s.vmDeltasOf(device)) > 0
}

// withLeaf copies a tree without branches, and adds a snapshot at its end.
func withLeaf(
	tree []types.VirtualMachineSnapshotTree, leaf types.VirtualMachineSnapshotTree, depth int32,
) []types.VirtualMachineSnapshotTree {
	if len(tree) == 0 {
		leaf.Id = depth
		return []types.VirtualMachineSnapshotTree{leaf}
	}
	root := tree[0]
	root.ChildSnapshotList = withLeaf(root.ChildSnapshotList, leaf, depth+1)
	return []types.VirtualMachineSnapshotTree{root}
}
