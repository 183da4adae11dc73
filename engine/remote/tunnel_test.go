package remote

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

func TestTunnelCarriesHTTP2OverTLS(t *testing.T) {
	conn := open(t, newServer(t).target)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	web.EnableHTTP2 = true
	web.StartTLS()
	defer web.Close()
	client := web.Client()
	client.Transport.(*http.Transport).DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return conn.Dial(ctx, address)
	}

	sent := strings.Repeat("0123456789", 300_000)
	response, err := client.Post(web.URL, "text/plain", strings.NewReader(sent))
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.ProtoMajor != 2 || string(got) != sent {
		t.Errorf("got %d bytes over %s: %v", len(got), response.Proto, err)
	}
}

func TestTunnelCarriesGRPC(t *testing.T) {
	conn := open(t, newServer(t).target)
	listener, service := listen(t), grpc.NewServer()
	healthpb.RegisterHealthServer(service, health.NewServer())
	go func() { _ = service.Serve(listener) }()
	defer service.Stop()

	client, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithContextDialer(conn.Dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer func() { _ = client.Close() }()
	answer, err := healthpb.NewHealthClient(client).Check(t.Context(), &healthpb.HealthCheckRequest{})
	if answer.GetStatus() != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("got %v, %v", answer, err)
	}
}

func TestTunnelOutlivesItsContextAndADeadline(t *testing.T) {
	conn := open(t, newServer(t).target)
	ctx, cancel := context.WithCancel(t.Context())
	tunnel, err := conn.Dial(ctx, serve(t, func(c net.Conn) { _, _ = io.CopyN(c, c, 4) }).String())
	cancel()
	must(t, err)

	must(t, tunnel.SetReadDeadline(time.Unix(1, 0)))
	_, err = tunnel.Read(make([]byte, 1))
	wantError(t, err, os.ErrDeadlineExceeded)
	must(t, tunnel.SetReadDeadline(time.Time{}))

	_, err = io.WriteString(tunnel, "ping")
	must(t, err)
	if got, err := io.ReadAll(tunnel); err != nil || string(got) != "ping" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLostTunnelIsNotTheEndOfItsData(t *testing.T) {
	s := newServer(t)
	tunnel, err := open(t, s.target).Dial(t.Context(), serve(t, stayMute).String())
	must(t, err)
	s.disconnect()
	_, err = io.ReadAll(tunnel)
	wantError(t, err, ErrLost)
}

func TestDialErrors(t *testing.T) {
	address := closedPort(t).String()
	_, err := open(t, newServer(t).target).Dial(t.Context(), address)
	wantError(t, err, syscall.ECONNREFUSED, "dial tcp "+address+": connection refused")

	s := newServer(t, func(s *server) { s.noTunnels = true })
	s.program(t, "bash", "echo no bash >&2; exit 127")
	_, err = open(t, s.target).Dial(t.Context(), address)
	wantError(t, err, ErrNoTunnel, "AllowTcpForwarding", "no bash")
}
