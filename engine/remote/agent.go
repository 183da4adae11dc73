package remote

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// maxSigning bounds the requests to sign that the agent has at once. It cannot drop one whose login has
// ended, and the operator would have to confirm each.
const maxSigning = 4

// agentQueue shares the operator's agent among logins. An agent that waits for a confirmation
// or for the touch of a hardware key answers nobody else meanwhile.
type agentQueue struct {
	turns    turns
	requests atomic.Int64 // to sign, that were sent
	replies  atomic.Int64
}

// list returns the agent's keys, which can sign until ctx ends.
func (q *agentQueue) list(ctx context.Context, socket string, timeout time.Duration) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	listed := make(chan struct{})
	defer close(listed)
	go func() { // a stale forwarded agent hangs, but one that is signing for another login is only busy
		for {
			before := q.replies.Load()
			select {
			case <-listed:
				return
			case <-time.After(timeout):
			}
			if q.requests.Load() == before {
				_ = conn.Close()
				return
			}
		}
	}()
	return agent.NewClient(conn).Signers()
}

// agentKey is a key of the agent, which may take a person's time to sign.
type agentKey struct {
	ssh.AlgorithmSigner
	login *login
	keys  *keyring
}

func (k agentKey) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return k.SignWithAlgorithm(rand, data, "")
}

func (k agentKey) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	q := &k.login.client.agent
	defer func() { k.keys.agentWasSlow = k.login.life.Err() != nil }()
	defer k.login.pause()()
	release, err := q.turns.take(k.login.life, maxSigning)
	if err != nil {
		return nil, err
	}
	defer release()
	defer k.login.await("the SSH agent to sign; the agent may need a confirmation, or a touch of the hardware key")()
	q.requests.Add(1)
	defer q.replies.Add(1)
	signature, err := k.AlgorithmSigner.SignWithAlgorithm(rand, data, algorithm)
	k.keys.agentFailure = err
	return signature, err
}
