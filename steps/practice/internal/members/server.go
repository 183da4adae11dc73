package members

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
)

// port is a loopback port that stays a member's while it is stopped, or has yet to
// start: a socket is bound to it without listening, and the member shares it.
type port struct{ socket, number int }

func reserve() (port, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return port{}, err
	}
	unix.CloseOnExec(socket)
	// Bound first and shared after, or the kernel could pick a port that is shared already.
	if err = unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		err = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}
	var bound unix.Sockaddr
	if err == nil {
		bound, err = unix.Getsockname(socket)
	}
	if err != nil {
		_ = unix.Close(socket)
		return port{}, fmt.Errorf("cannot get a port on loopback: %w", err)
	}
	return port{socket, bound.(*unix.SockaddrInet4).Port}, nil
}

func (p port) url() *url.URL {
	return &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", p.number)}
}

func (p port) release() { _ = unix.Close(p.socket) }

type callInfo = grpc.UnaryServerInfo

// reportVersion has a member report the version in its host's manifest, since only one version can be embedded.
func (c *Cluster) reportVersion(host string) grpc.ServerOption {
	return grpc.ChainUnaryInterceptor(
		func(ctx context.Context, request any, _ *callInfo, handle grpc.UnaryHandler) (any, error) {
			response, err := handle(ctx, request)
			if status, is := response.(*etcdserverpb.StatusResponse); is && status != nil {
				status.Version = cmp.Or(c.versionOn(host), status.Version)
			}
			return response, err
		})
}

// drainable tracks a server's requests. One that reads the database while a hard stop closes it would panic.
// drain refuses new ones, cancels the rest, and waits for them.
func drainable() (_ grpc.ServerOption, drain func()) {
	var inFlight sync.RWMutex
	serving, stop := context.WithCancel(context.Background())
	intercept := func(ctx context.Context, request any, _ *callInfo, handle grpc.UnaryHandler) (any, error) {
		inFlight.RLock()
		defer inFlight.RUnlock()
		if serving.Err() != nil {
			return nil, rpctypes.ErrGRPCStopped
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(serving, cancel)()
		response, err := handle(ctx, request)
		if err != nil && serving.Err() != nil {
			err = rpctypes.ErrGRPCStopped
		}
		return response, err
	}
	return grpc.ChainUnaryInterceptor(intercept), func() {
		stop()
		inFlight.Lock()
		defer inFlight.Unlock()
	}
}

func (c *Cluster) start(host, initial, state string) error {
	m := c.member(host)
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster, config.ClusterState = host, m.dir, initial, state
	config.ListenPeerUrls, config.ListenClientUrls = []url.URL{*m.peer.url()}, []url.URL{*m.client.url()}
	config.AdvertisePeerUrls, config.AdvertiseClientUrls = config.ListenPeerUrls, config.ListenClientUrls
	config.SocketOpts.ReusePort = true
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	tracked, drain := drainable()
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{tracked, c.reportVersion(host)}
	config.TickMs, config.ElectionMs = 20, 1000
	config.UnsafeNoFsync, config.EnableGRPCGateway = true, false
	// etcd's own check would wait five seconds after every start. Without it, kwiz's guard is the only one.
	config.StrictReconfigCheck = false
	server, err := embed.StartEtcd(config)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		m.server, m.drain = server, drain
	}
	return err
}

func (c *Cluster) awaitReady(host string) error {
	select {
	case <-c.server(host).ReadyNotify():
		return nil
	case <-time.After(startTimeout):
		return fmt.Errorf("the etcd member %s did not start", host)
	}
}
