// Command etcd is a throwaway single-member etcd for one kube-apiserver. It listens only on
// Unix sockets in the working directory, so it needs no port.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/url"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

func main() {
	revision := flag.Int64("revision", 0, "after a restore, the revision to skip to; earlier ones are compacted")
	flag.Parse()

	// etcd wants the name of a socket to look like host:port.
	clients := []url.URL{{Scheme: "unix", Host: "etcd:0"}}
	peers := []url.URL{{Scheme: "unix", Host: "peer:0"}}

	// Two segments are allocated up front, at 64 MB each by default.
	wal.SegmentSizeBytes = 4 << 20

	config := embed.NewConfig()
	config.Dir = "data"
	config.LogLevel = "error"
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.TickMs, config.ElectionMs = 20, 100
	config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
	config.ListenPeerUrls, config.AdvertisePeerUrls = peers, peers
	config.InitialCluster = config.InitialClusterFromName(config.Name)

	server, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	<-server.Server.ReadyNotify()
	if *revision > 0 {
		if err := skipTo(server.Server, *revision); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("ready")
	log.Fatal(<-server.Err())
}

// skipTo has the effect of etcdutl's --bump-revision and --mark-compacted.
func skipTo(server *etcdserver.EtcdServer, revision int64) error {
	ctx := context.Background()
	for server.KV().Rev() < revision {
		if _, err := server.Put(ctx, &etcdserverpb.PutRequest{Key: []byte("filler")}); err != nil {
			return err
		}
	}
	_, err := server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: server.KV().Rev()})
	return err
}
