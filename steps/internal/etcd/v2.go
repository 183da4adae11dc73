package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"

	"kwiz/engine"
)

// V2Store is what a member shows of the v2 API.
type V2Store struct {
	Served bool
	Keys   []string // those at the top
}

// ReadV2 asks a member for the top of its v2 store. The read is local, so it adds nothing to the write-ahead log.
func (c *Client) ReadV2(ctx context.Context, m Member) (store V2Store, _ error) {
	if len(m.ClientURLs) == 0 {
		return store, engine.NotYet("the member has never started")
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.ClientURLs[0]+"/v2/keys/", nil)
	if err != nil {
		return store, err
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return c.Dial(ctx, address) }
	transport := &http.Transport{DialContext: dial, TLSClientConfig: c.TLS.Clone(), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return store, engine.Retryable(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return store, nil
	} else if response.StatusCode != http.StatusOK {
		return store, fmt.Errorf("the member's v2 API answers %s", response.Status)
	}
	var reply struct {
		Node struct{ Nodes []struct{ Key string } }
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	store.Served = true
	for _, node := range reply.Node.Nodes {
		store.Keys = append(store.Keys, node.Key)
	}
	return store, err
}
