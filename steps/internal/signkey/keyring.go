package signkey

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

var (
	block = regexp.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)
	// In one of apt's .sources files a block is indented, and its empty line is a dot.
	indent = regexp.MustCompile(`(?m)^[ \t]+(\.[ \t\r]*$)?`)
)

func keysIn(keyring []byte) (keys []key) {
	edit(keyring, func(k key) key {
		keys = append(keys, k)
		return k
	})
	return keys
}

// edit passes each key through change. The keyring keeps its format, and what cannot be read stays as it is.
func edit(keyring []byte, change func(key) key) []byte {
	if !block.Match(keyring) {
		return editPackets(keyring, change)
	}
	return block.ReplaceAllFunc(keyring, func(text []byte) []byte {
		decoded, err := armor.Decode(bytes.NewReader(indent.ReplaceAll(text, nil)))
		if err != nil {
			return text
		}
		packets, err := io.ReadAll(decoded.Body)
		if err != nil {
			return text
		}
		edited := editPackets(packets, change)
		if bytes.Equal(edited, packets) {
			return text
		}
		fresh := bytes.TrimSpace(armored(edited))
		if indent.Match(text) {
			fresh = bytes.Replace(fresh, []byte("\n\n"), []byte("\n.\n"), 1)
			fresh = bytes.ReplaceAll(fresh, []byte("\n"), []byte("\n "))
		}
		return fresh
	})
}

func editPackets(packets []byte, change func(key) key) (edited []byte) {
	const publicKeyTag = 6
	rest := bytes.NewReader(packets)
	reader := packet.NewOpaqueReader(rest)
	starts := []int{0}
	for {
		at := len(packets) - rest.Len()
		p, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return packets
		}
		if p.Tag == publicKeyTag && at > 0 {
			starts = append(starts, at)
		}
	}
	for i, end := range append(starts[1:], len(packets)) {
		if k := (key{packets: packets[starts[i]:end]}); len(k.packets) > 0 {
			k.entity, _ = openpgp.ReadEntity(packet.NewReader(bytes.NewReader(k.packets)))
			edited = append(edited, change(k).packets...)
		}
	}
	return edited
}

func armored(packets []byte) []byte {
	var text bytes.Buffer
	w, _ := armor.Encode(&text, openpgp.PublicKeyType, nil) // writing to memory cannot fail
	_, _ = w.Write(packets)
	_ = w.Close()
	return append(text.Bytes(), '\n')
}
