package storage

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type reference = types.ManagedObjectReference

func lookUp[T mo.Reference](s *Store, wanted reference) (T, fault) {
	found, ok := s.registry.Get(wanted).(T)
	if !ok {
		return found, &types.ManagedObjectNotFound{Obj: wanted}
	}
	return found, nil
}

// all lists the entities of a type, oldest first.
func all[T mo.Entity](s *Store, kind string) (entities []T) {
	for _, entity := range s.registry.All(kind) {
		entities = append(entities, entity.(T))
	}
	return oldestFirst(entities)
}

func oldestFirst[T mo.Entity](entities []T) []T {
	slices.SortFunc(entities, func(a, b T) int {
		left, right := a.Reference().Value, b.Reference().Value
		return cmp.Or(cmp.Compare(len(left), len(right)), cmp.Compare(left, right))
	})
	return entities
}

func (s *Store) content() types.ServiceContent {
	return s.registry.Get(vim25.ServiceInstance).(*simulator.ServiceInstance).Content
}

func (s *Store) datastores() []*simulator.Datastore {
	return all[*simulator.Datastore](s, "Datastore")
}

func (s *Store) vms() []*simulator.VirtualMachine {
	return all[*simulator.VirtualMachine](s, "VirtualMachine")
}

func (s *Store) vm(id string) (*simulator.VirtualMachine, fault) {
	return lookUp[*simulator.VirtualMachine](s, reference{Type: "VirtualMachine", Value: id})
}

func (s *Store) datastore(id string) (*simulator.Datastore, fault) {
	return lookUp[*simulator.Datastore](s, reference{Type: "Datastore", Value: id})
}

func (s *Store) parentOf(entity mo.Entity) mo.Entity {
	return s.registry.Get(*entity.Entity().Parent).(mo.Entity)
}

func (s *Store) datacenterOf(entity mo.Entity) *simulator.Datacenter {
	if datacenter, ok := entity.(*simulator.Datacenter); ok {
		return datacenter
	}
	return s.datacenterOf(s.parentOf(entity))
}

// inventoryPath leaves out the root folder.
func (s *Store) inventoryPath(entity mo.Entity) string {
	if parent := s.parentOf(entity); parent.Entity().Parent != nil {
		return s.inventoryPath(parent) + "/" + entity.Entity().Name
	}
	return entity.Entity().Name
}

// datacenterArgument reads a request's datacenter, which ESXi ignores and vCenter requires.
func (s *Store) datacenterArgument(given *reference) (*simulator.Datacenter, fault) {
	switch {
	case s.registry.IsESX():
		return s.registry.Any("Datacenter").(*simulator.Datacenter), nil
	case given == nil:
		return nil, &types.InvalidArgument{InvalidProperty: "datacenter"}
	}
	return lookUp[*simulator.Datacenter](s, *given)
}

func (s *Store) newContext() *simulator.Context {
	return &simulator.Context{Map: s.registry}
}

func (s *Store) withLock(object mo.Reference, use func()) {
	s.newContext().WithLock(object, use)
}

// update sets properties and notifies watchers.
func (s *Store) update(object mo.Reference, changes ...types.PropertyChange) {
	s.registry.AtomicUpdate(s.newContext(), object, changes)
}

func assign(path string, value any) types.PropertyChange {
	return types.PropertyChange{Name: path, Val: value}
}

func (s *Store) childNamed(parent mo.Entity, children *[]reference, name string) (child mo.Entity) {
	s.withLock(parent, func() { child = s.registry.FindByName(name, *children) })
	return child
}
