package practice

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"kwiz/engine/remote"
)

// twoTerms makes a key that expired yesterday, and the same key without an expiry.
func twoTerms(r *rig) (expired, renewed []byte) {
	const day = 24 * time.Hour
	made := time.Now().Add(-2 * day)
	e, err := openpgp.NewEntity("packages", "", "", &packet.Config{
		Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: uint32(day.Seconds()), Time: func() time.Time { return made },
	})
	r.must(err)
	var before, after bytes.Buffer
	r.must(e.Serialize(&before))
	id := e.PrimaryIdentity()
	id.SelfSignature.CreationTime, id.SelfSignature.KeyLifetimeSecs = made.Add(time.Hour), nil
	r.must(id.SelfSignature.SignUserId(id.Name, e.PrimaryKey, e.PrivateKey, nil))
	r.must(e.Serialize(&after))
	return before.Bytes(), after.Bytes()
}

func TestAnExpiredSigningKeyIsRenewedOnlyByItself(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		const keyFile = "/etc/apt/keyrings/kubernetes.gpg"
		expired, renewed := twoTerms(r)
		_, published := twoTerms(r)
		r.byApt("cp1 cp2 cp3 w1 w2")
		for name := range strings.FieldsSeq("cp1 cp2 cp3 w1 w2") {
			r.machine(name).put(sourceFile, []byte("deb [signed-by="+keyFile+"] https://pkgs.invalid/v1.33/deb/ /\n"))
			r.machine(name).put(keyFile, expired)
		}
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			switch cmd.Name {
			case "fetch-key":
				_, err := cmd.Stdout.Write(published)
				return err
			case "packages":
				input := cmd.Stdin.(*bytes.Reader)
				given := make([]byte, input.Size())
				_, _ = input.ReadAt(given, 0)
				if !bytes.HasPrefix(given, []byte(base64.StdEncoding.EncodeToString(renewed))) &&
					!bytes.Equal(r.machine(host).file(keyFile), renewed) {
					return failWith(100, "W: GPG error: InRelease: EXPKEYSIG")(cmd, run)
				}
			}
			return run()
		}
		r.refuses(add("w4"), "package-signature:w4")

		published = renewed
		r.do(add("w4"))
		r.do(upgrade("v1.33.5"))
		for name := range strings.FieldsSeq("cp1 w2 w4") {
			if !bytes.Equal(r.machine(name).file(keyFile), renewed) {
				r.Errorf("%s does not have the renewed key", name)
			}
		}
	})
}
