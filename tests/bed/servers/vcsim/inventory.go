package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// inventory arranges objects from inside the process, so it needs no login.
type inventory struct {
	registry *simulator.Registry
	client   *vim25.Client
}

type reference struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

func referenceTo(object mo.Reference) reference {
	return reference{Kind: object.Reference().Type, ID: object.Reference().Value}
}

func (r reference) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: r.Kind, Value: r.ID}
}

type naming struct {
	Object reference
	Name   string
}

func (i *inventory) find(ctx context.Context, nameOrPath string) (reference, error) {
	if strings.Contains(nameOrPath, "/") {
		found, err := object.NewSearchIndex(i.client).FindByInventoryPath(ctx, nameOrPath)
		if err != nil || found == nil {
			return reference{}, fmt.Errorf("nothing is at %q (%v)", nameOrPath, err)
		}
		return referenceTo(found), nil
	}
	matches := slices.DeleteFunc(i.registry.All(""), func(entity mo.Entity) bool {
		// A standalone host shares its name with the compute resource around it.
		return entity.Entity().Name != nameOrPath || entity.Reference().Type == "ComputeResource"
	})
	if len(matches) != 1 {
		return reference{}, fmt.Errorf("%d objects are named %q", len(matches), nameOrPath)
	}
	return referenceTo(matches[0]), nil
}

func (i *inventory) rename(_ context.Context, request naming) (nothing, error) {
	return nothing{}, i.update(request.Object, []types.PropertyChange{{Name: "name", Val: request.Name}})
}

func (i *inventory) createFolder(ctx context.Context, request naming) (reference, error) {
	folder, err := object.NewFolder(i.client, request.Object.Reference()).CreateFolder(ctx, request.Name)
	if err != nil {
		return reference{}, err
	}
	return referenceTo(folder), nil
}

// update sets properties and notifies watchers, which some of the simulator's own methods omit.
func (i *inventory) update(target reference, changes []types.PropertyChange) error {
	found := i.registry.Get(target.Reference())
	if found == nil {
		return fmt.Errorf("%s does not exist", target.ID)
	}
	i.registry.AtomicUpdate(&simulator.Context{Map: i.registry}, found, changes)
	return nil
}

// finish polls a task closely: the simulator's own ways to wait add 10 ms or more to each.
func (i *inventory) finish(started *object.Task, err error) (types.AnyType, error) {
	if err != nil {
		return nil, err
	}
	task := i.registry.Get(started.Reference()).(*simulator.Task)
	for ; ; time.Sleep(50 * time.Microsecond) {
		var info types.TaskInfo
		i.registry.WithLock(&simulator.Context{Map: i.registry}, task, func() { info = task.Info })
		switch info.State {
		case types.TaskInfoStateSuccess:
			return info.Result, nil
		case types.TaskInfoStateError:
			return nil, fmt.Errorf("%s failed: %#v", info.Name, info.Error.Fault)
		}
	}
}

// hostIn picks the named host of the named datacenter. An empty name stands for the first.
func (i *inventory) hostIn(datacenter, name string) (*simulator.HostSystem, error) {
	hosts := slices.DeleteFunc(i.registry.All("HostSystem"), func(host mo.Entity) bool {
		return name != "" && host.Entity().Name != name ||
			datacenter != "" && i.datacenterOf(host).Name != datacenter
	})
	if len(hosts) == 0 {
		return nil, fmt.Errorf("there is no host %q in datacenter %q", name, datacenter)
	}
	first := slices.MinFunc(hosts, func(a, b mo.Entity) int {
		return strings.Compare(a.Entity().Name, b.Entity().Name)
	})
	return first.(*simulator.HostSystem), nil
}

func (i *inventory) datacenterOf(entity mo.Entity) *simulator.Datacenter {
	for {
		if datacenter, ok := entity.(*simulator.Datacenter); ok {
			return datacenter
		}
		entity = i.registry.Get(*entity.Entity().Parent).(mo.Entity)
	}
}

func (i *inventory) rootPoolOf(host *simulator.HostSystem) types.ManagedObjectReference {
	parent := i.registry.Get(*host.Parent)
	if cluster, ok := parent.(*simulator.ClusterComputeResource); ok {
		return *cluster.ResourcePool
	}
	return *parent.(*mo.ComputeResource).ResourcePool
}
