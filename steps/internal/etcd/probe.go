package etcd

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"kwiz/steps/internal/lists"
)

// Probe asks one member again and again. Unlike a Client it keeps its connection, until a request fails.
// It makes no read through the leader, so a member that is cut off is healthy until its election timeout.
type Probe struct {
	Client *Client
	Member Member

	connected  *clientv3.Client
	disconnect func()
}

// Ask returns the member as it is now. The leader also gives the membership, without its health.
func (p *Probe) Ask(ctx context.Context) (Member, Members) {
	ctx, cancel := context.WithTimeout(ctx, p.Client.Timeout)
	defer cancel()
	was := p.Member
	m := Member{ID: was.ID, Name: was.Name, PeerURLs: was.PeerURLs, ClientURLs: was.ClientURLs, Learner: was.Learner}
	list, err := p.ask(ctx, &m)
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer in %v", p.Client.Timeout)
		}
		m.Problem = err.Error()
		p.Close()
	}
	return m, list
}

func (p *Probe) ask(ctx context.Context, m *Member) (_ Members, err error) {
	if len(m.ClientURLs) == 0 {
		return nil, errors.New("the member has never started")
	}
	if p.connected == nil {
		if p.connected, p.disconnect, err = p.Client.connect(ctx, m.ClientURLs[0]); err != nil {
			return nil, err
		}
	}
	if err := m.readStatus(ctx, p.connected); err != nil || !m.Leader {
		return nil, err
	}
	list, err := p.connected.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		return nil, nil // the next status says what is wrong, if anything is
	}
	return lists.Map(list.Members, toMember), nil
}

// Close drops the connection.
func (p *Probe) Close() {
	if p.connected != nil {
		p.disconnect()
		p.connected = nil
	}
}
