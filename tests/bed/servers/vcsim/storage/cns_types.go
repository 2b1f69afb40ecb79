package storage

import (
	"reflect"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/vim25/types"
)

// govmomi's types for these messages cannot leave out a field that vCenter leaves out, or lack one that it
// reads. A type's Go name is its name on the wire.

func init() {
	types.Add(cnsNamespace+":CnsQueryVolume", reflect.TypeFor[CnsQueryVolume]())
	types.Add(cnsNamespace+":VsanClusterGetConfig", reflect.TypeFor[VsanClusterGetConfig]())
}

// CnsQueryVolume is a request for one page.
type CnsQueryVolume struct {
	This      reference             `xml:"_this"`
	Filter    cns.CnsQueryFilter    `xml:"filter"`
	Selection cns.CnsQuerySelection `xml:"selection"`
}

// CnsQueryVolumeResponse is one page.
type CnsQueryVolumeResponse struct {
	Returnval queryResult `xml:"returnval"`
}

// CnsQueryAllVolumeResponse is all pages.
type CnsQueryAllVolumeResponse CnsQueryVolumeResponse

// CnsAsyncQueryResult is one page as the entry of a task's result.
type CnsAsyncQueryResult struct {
	cns.CnsVolumeOperationResult
	QueryResult queryResult `xml:"queryResult"`
}

type queryResult struct {
	Volumes []listedVolume `xml:"volumes"`
	Cursor  cursor         `xml:"cursor"`
}

type cursor struct {
	Offset       int64 `xml:"offset"`
	Limit        int64 `xml:"limit"`
	TotalRecords int64 `xml:"totalRecords"`
}

type listedVolume struct {
	VolumeID      cns.CnsVolumeId                 `xml:"volumeId"`
	DatastoreURL  string                          `xml:"datastoreUrl,omitempty"`
	Name          string                          `xml:"name,omitempty"`
	VolumeType    string                          `xml:"volumeType,omitempty"`
	PolicyID      string                          `xml:"storagePolicyId,omitempty"`
	Metadata      *cns.CnsVolumeMetadata          `xml:"metadata,omitempty"`
	Backing       cns.BaseCnsBackingObjectDetails `xml:"backingObjectDetails,omitempty,typeattr"`
	Compliance    string                          `xml:"complianceStatus,omitempty"`
	Accessibility string                          `xml:"datastoreAccessibilityStatus,omitempty"`
	Health        string                          `xml:"healthStatus,omitempty"`
}

// CnsSnapshotQueryResult is a task's whole result.
type CnsSnapshotQueryResult struct {
	Entries []snapshotEntry `xml:"entries"`
	Cursor  cursor          `xml:"cursor"`
}

type snapshotEntry struct {
	Snapshot *cns.CnsSnapshot            `xml:"snapshot,omitempty"`
	Error    *types.LocalizedMethodFault `xml:"error,omitempty"`
}

// CnsMissingControllerFault says that a VM has no slot left.
type CnsMissingControllerFault struct{ cns.CnsFault }

// VsanClusterGetConfig asks for a cluster's vSAN settings.
type VsanClusterGetConfig struct {
	This    reference `xml:"_this"`
	Cluster reference `xml:"cluster"`
}

// VsanClusterGetConfigResponse has no file service for a cluster that never had one.
type VsanClusterGetConfigResponse struct {
	Returnval struct {
		Enabled     bool               `xml:"enabled"`
		FileService *fileServiceConfig `xml:"fileServiceConfig,omitempty"`
	} `xml:"returnval"`
}

type fileServiceConfig struct {
	Enabled bool `xml:"enabled"`
}
