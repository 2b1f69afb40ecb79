package storage

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	folderRoute = "/folder/"
	sectorBytes = 512
)

func (s *Store) serveDescriptors(mux *http.ServeMux, isSession func(key string) bool, mayDownload func(*url.URL) bool) {
	// The method makes this pattern win over the simulator's.
	mux.HandleFunc("GET "+folderRoute, func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie(soap.SessionCookieName); err != nil || !isSession(cookie.Value) || !mayDownload(r.URL) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		s.Lock()
		defer s.Unlock()
		file, disk, refusal := s.openURL(r.URL)
		switch refusal.(type) {
		case nil:
			fmt.Fprint(w, descriptor(file, disk))
		case *types.InaccessibleDatastore:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
}

// openURL reads /folder/<path>?dcPath=<datacenter's whole inventory path>&dsName=<datastore>.
func (s *Store) openURL(address *url.URL) (location, Disk, fault) {
	inside, isFolderURL := strings.CutPrefix(address.Path, folderRoute)
	query := address.Query()
	for _, datacenter := range all[*simulator.Datacenter](s, "Datacenter") {
		isImplied := s.registry.IsESX() && !query.Has("dcPath")
		if isFolderURL && (isImplied || s.inventoryPath(datacenter) == strings.TrimPrefix(query.Get("dcPath"), "/")) {
			return s.open(&datacenter.Self, "["+query.Get("dsName")+"] "+inside)
		}
	}
	return location{}, Disk{}, &types.InvalidDatastorePath{DatastorePath: address.String()}
}

func descriptor(file location, disk Disk) string {
	extent := strings.TrimSuffix(path.Base(file.path), diskExtension) + "-flat" + diskExtension
	if isVSAN(file.datastore) {
		extent = "vsan://" + dashed(string(disk.UUID))
	}
	lines := []string{
		"# Disk DescriptorFile",
		"version=1",
		"CID=fffffffe",
		"parentCID=ffffffff",
		`createType="vmfs"`,
		"",
		"# Extent description",
		fmt.Sprintf(`RW %d VMFS "%s"`, disk.Bytes/sectorBytes, extent),
		"",
		"# The Disk Data Base",
		`ddb.adapterType = "lsilogic"`,
		fmt.Sprintf(`ddb.uuid = "%s"`, disk.UUID.spaced()),
	}
	if disk.FirstClass != nil {
		id, _ := parseDiskUUID(disk.FirstClass.ID)
		lines = append(lines, fmt.Sprintf(`ddb.fcd.uuid = "%s"`, id.spaced()))
	}
	if disk.isThin() {
		lines = append(lines, `ddb.thinProvisioned = "1"`)
	}
	return strings.Join(lines, "\n") + "\n"
}
