package main

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// keepFiltersOfDestroyedCollectors leaves a collector's filters in the session, where they do nothing, until
// the session ends. The simulator would remove them under a pending WaitForUpdatesEx, which then panics.
func keepFiltersOfDestroyedCollectors(registry *simulator.Registry) {
	earlier := registry.Handler
	registry.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		handler, refusal := earlier(ctx, method)
		if refusal != nil || method.Name != "DestroyPropertyCollector" || ctx.Session == nil {
			return handler, refusal
		}
		if collector, exists := ctx.Session.Get(method.This).(*simulator.PropertyCollector); exists {
			for _, reference := range collector.Filter {
				if filter, exists := ctx.Session.Get(reference).(*simulator.PropertyFilter); exists {
					registry.RemoveHandler(filter)
				}
			}
			collector.Filter = collector.Filter[:0]
		}
		return handler, nil
	}
}
