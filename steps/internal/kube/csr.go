package kube

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/steps/internal/lists"
)

// ApproveCSRs is the permission that Approve needs.
const ApproveCSRs = "update certificatesigningrequests.certificates.k8s.io/approval"

// CSR is a CertificateSigningRequest for one of a kubelet's certificates.
type CSR struct {
	object *certificatesv1.CertificateSigningRequest
}

// Name is the object's.
func (r CSR) Name() string { return r.object.Name }

// Pending reports whether nobody has approved or denied it.
func (r CSR) Pending() bool { return len(r.object.Status.Conditions) == 0 }

// Issued reports whether it has been signed.
func (r CSR) Issued() bool { return len(r.object.Status.Certificate) > 0 }

// ServingCSRs lists the requests for a serving certificate that a node has made since it registered.
func (c *Client) ServingCSRs(ctx context.Context, node Node) ([]CSR, error) {
	all, err := c.csrs(ctx, certificatesv1.KubeletServingSignerName, nodeUser(node.Name))
	return lists.Reject(all, func(r CSR) bool { return r.object.CreationTimestamp.Time.Before(node.Created) }), err
}

// ClientCSRs lists the requests for a client certificate that were made with a token.
func (c *Client) ClientCSRs(ctx context.Context, t Token) ([]CSR, error) {
	return c.csrs(ctx, certificatesv1.KubeAPIServerClientKubeletSignerName, "system:bootstrap:"+t.ID())
}

func (c *Client) csrs(ctx context.Context, signer, requester string) (found []CSR, _ error) {
	list := c.api.CertificatesV1().CertificateSigningRequests().List
	options := metav1.ListOptions{FieldSelector: "spec.signerName=" + signer}
	err := eachItem(ctx, list, options, func(r *certificatesv1.CertificateSigningRequest) {
		if r.Spec.Username == requester {
			found = append(found, CSR{r.DeepCopy()})
		}
	})
	return found, err
}

func nodeUser(node string) string { return "system:node:" + node }

// Check says why the request is not for that node alone. isOwn tells the host's names and addresses.
// The signer checks the rest, such as the key usages.
func (r CSR) Check(node string, isOwn func(name string) bool) error {
	block, _ := pem.Decode(r.object.Spec.Request)
	if block == nil {
		return errors.New("the CSR contains no certificate request")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	subject := request.Subject
	if subject.CommonName != nodeUser(node) || !slices.Equal(subject.Organization, []string{"system:nodes"}) {
		return fmt.Errorf("the CSR's subject is %s", subject)
	}
	names := slices.Concat(request.DNSNames, lists.Map(request.IPAddresses, net.IP.String))
	if foreign := lists.Reject(names, isOwn); len(foreign) > 0 {
		return fmt.Errorf("the CSR asks for %s, which the host does not have", strings.Join(foreign, ", "))
	}
	return nil
}

// Approve approves the request as it was read: the API refuses if another has taken its name.
func (c *Client) Approve(ctx context.Context, r CSR) error {
	approved := r.object.DeepCopy()
	approved.Status.Conditions = append(approved.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue,
		Reason: "KwizApprove", Message: "kwiz has checked this request against the host that it joined",
	})
	requests := c.api.CertificatesV1().CertificateSigningRequests()
	_, err := requests.UpdateApproval(ctx, r.Name(), approved, metav1.UpdateOptions{})
	return classify(err)
}
