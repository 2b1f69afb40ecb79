package access

import (
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// censorPage leaves out the objects that the account cannot see, but for those that the request named.
func (g *Guard) censorPage(page *types.RetrieveResult, wasNamed func(reference) bool) {
	g.lock.RLock()
	defer g.lock.RUnlock()
	var shown []types.ObjectContent
	for _, object := range page.Objects {
		if g.isHidden(object.Obj) && !wasNamed(object.Obj) {
			continue
		}
		var readable []types.DynamicProperty
		for _, property := range object.PropSet {
			if g.admit(object.Obj, property.Name, &property.Val, &object.MissingSet) {
				readable = append(readable, property)
			}
		}
		object.PropSet = readable
		shown = append(shown, object)
	}
	page.Objects = shown
}

// censorUpdates makes new lists of changes, because collectors share the simulator's.
func (g *Guard) censorUpdates(updates *types.UpdateSet) {
	g.lock.RLock()
	defer g.lock.RUnlock()
	for _, filter := range updates.FilterSet {
		for index := range filter.ObjectSet {
			object := &filter.ObjectSet[index]
			var readable []types.PropertyChange
			for _, change := range object.ChangeSet {
				if g.admit(object.Obj, change.Name, &change.Val, &object.MissingSet) {
					readable = append(readable, change)
				}
			}
			object.ChangeSet = readable
		}
	}
}

// admit notes a property that may not be read as missing, and drops hidden objects from one that may.
func (g *Guard) admit(object reference, path string, value *types.AnyType, missing *[]types.MissingProperty) bool {
	if refusal := g.check([]need{{object, g.table.toRead(object.Type, path)}}); refusal != nil {
		*missing = append(*missing, types.MissingProperty{Path: path, Fault: types.LocalizedMethodFault{Fault: refusal}})
		return false
	}
	switch list := (*value).(type) {
	case types.ArrayOfManagedObjectReference:
		*value = g.withoutHidden(list)
	case *types.ArrayOfManagedObjectReference:
		*value = g.withoutHidden(*list)
	}
	return true
}

func (g *Guard) withoutHidden(list types.ArrayOfManagedObjectReference) types.ArrayOfManagedObjectReference {
	list.ManagedObjectReference = slices.DeleteFunc(slices.Clone(list.ManagedObjectReference), g.isHidden)
	return list
}

func (g *Guard) isHidden(object reference) bool {
	return g.check([]need{{object, view}}) != nil
}
