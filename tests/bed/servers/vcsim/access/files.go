package access

import (
	"net/url"
	"path"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
)

const (
	browse         = "Datastore.Browse"
	fileManagement = "Datastore.FileManagement"
	allocateSpace  = "Datastore.AllocateSpace"
)

// MayDownload judges a GET under /folder. Field reports agree that vCenter also looks at the datacenter.
func (g *Guard) MayDownload(address *url.URL) bool {
	g.lock.RLock()
	defer g.lock.RUnlock()
	datacenter, file := g.fileAt(address)
	if g.table == nil || datacenter == nil {
		return true
	}
	needs := append(g.onDatastore(datacenter, file, browse), g.onDatastore(datacenter, file, fileManagement)...)
	return g.check(append(needs, need{*datacenter, fileManagement})) == nil
}

// onDatastore needs nothing for a path that leads nowhere, since the call then fails for that reason.
func (g *Guard) onDatastore(datacenter *reference, file, privilege string) []need {
	var parsed object.DatastorePath
	if g.registry.IsESX() {
		datacenter = new(g.registry.Any("Datacenter").Reference())
	}
	if datacenter == nil || !parsed.FromString(file) {
		return nil
	}
	if found, ok := g.registry.Get(*datacenter).(*simulator.Datacenter); ok {
		if datastore := g.registry.FindByName(parsed.Datastore, found.Datastore); datastore != nil {
			return []need{{datastore.Reference(), privilege}}
		}
	}
	return nil
}

// fileAt gives the datacenter and the top of the datastore that a URL under /folder names.
func (g *Guard) fileAt(address *url.URL) (*reference, string) {
	query := address.Query()
	for _, datacenter := range g.registry.All("Datacenter") {
		if g.registry.IsESX() || g.pathOf(datacenter.Reference()) == path.Join("/", query.Get("dcPath")) {
			return new(datacenter.Reference()), "[" + query.Get("dsName") + "]"
		}
	}
	return nil, ""
}

func (g *Guard) pathOf(object reference) string {
	entity := g.entityBehind(object).Entity()
	if entity.Parent == nil {
		return "/"
	}
	return path.Join(g.pathOf(*entity.Parent), entity.Name)
}

func (g *Guard) datacenterOf(object reference) *reference {
	if object.Type == "Datacenter" {
		return &object
	}
	if entity := g.entityBehind(object); entity != nil && entity.Entity().Parent != nil {
		return g.datacenterOf(*entity.Entity().Parent)
	}
	return nil
}
