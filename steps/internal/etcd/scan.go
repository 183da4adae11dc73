package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Scan hands over the value of every key with a prefix, a page at a time. It does not read one revision throughout.
func (c *Client) Scan(ctx context.Context, through Member, prefix string, take func(value []byte)) error {
	const page = 200
	return c.askUntilDeadline(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		end := clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix))
		for from := prefix; ; {
			found, err := member.Get(ctx, from, end, clientv3.WithLimit(page))
			if err != nil {
				return err
			}
			for _, pair := range found.Kvs {
				take(pair.Value)
				from = string(pair.Key) + "\x00"
			}
			if !found.More {
				return nil
			}
		}
	})
}
