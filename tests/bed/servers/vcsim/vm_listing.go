package main

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
)

type listedVM struct {
	Reference  reference `json:"reference"`
	Name       string    `json:"name"`
	UUID       string    `json:"uuid"`
	Annotation string    `json:"annotation"`
}

func (i *inventory) listVMs(_ context.Context, prefix string) ([]listedVM, error) {
	listed := []listedVM{}
	for _, entity := range i.registry.All("VirtualMachine") {
		vm := entity.(*simulator.VirtualMachine)
		i.registry.WithLock(&simulator.Context{Map: i.registry}, vm, func() {
			if strings.HasPrefix(vm.Name, prefix) {
				listed = append(listed, listedVM{referenceTo(vm), vm.Name, vm.Config.Uuid, vm.Config.Annotation})
			}
		})
	}
	slices.SortFunc(listed, func(a, b listedVM) int { return strings.Compare(a.Name, b.Name) })
	return listed, nil
}
