package members

import (
	"cmp"
	"context"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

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
