package redact_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"

var digest = strings.Repeat("0123456789abcdef", 4)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// expect takes texts in which «…» marks what must go.
func expect(t *testing.T, r *redact.Redactor, texts ...string) {
	t.Helper()
	for _, marked := range texts {
		text, want := strings.NewReplacer("«", "", "»", "").Replace(marked), ""
		for part := range strings.SplitSeq(marked, "«") {
			if _, after, isSecret := strings.Cut(part, "»"); isSecret {
				part = event.Redacted + after
			}
			want += part
		}
		if got := r.Text(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		} else if again := r.Text(got); again != got {
			t.Errorf("%s\nbecame, the second time, %s", got, again)
		}
	}
}

func TestAssignments(t *testing.T) {
	expect(t, new(redact.Redactor),
		`NAME_TOKEN=«abc» cmd`, `export DB_PASSWORD_PROD='«a b»'; cmd`,
		`AUTH="«Bearer x»" cmd`, `PGPASSWORD=«it's»; psql`,
		`API_KEY=«a\ b» cmd`, `PASSWORD='«it'\''s»' cmd`,
		`AWS_SECRET_ACCESS_KEY=«/wJalrXUtnFEMI/K7MDENG»`, `SECRET=«a&b»`,
		`MYSQL_PWD=«x»`, `ansible_become_pass=«x» ansible_user=ops`,
		`Environment="PASSWORD=«a b»" "A=b"`, `password = «x1»`,
		`sh -c 'TOKEN=«abc»'`, `PASSWORD="«unclosed text»`,
		`password => '«a b»',`, `//registry.example/:_authToken=«abc»`,
		`cmd --password «hunter» --verbose`, `cmd --api-key=«abc»`,
		`cmd --activation-key «abc» --licensekey=«def»`,
		`cmd --client-secret '«a b»'`, `--token abcdef.«0123456789abcdef»`,
		`password: «correct horse battery»`, `  - apiKey: "«a b»"`,
		`+  client_secret: «abc»`, `      secret: «c2VjcmV0IGlzIHNlY3VyZQ==»`,
		`enc.yaml:9: secret: «c2VjcmV0IGlzIHNlY3VyZQ==»`,
		`Using token: abcdef.«0123456789abcdef»`, `the password: «hunter»`,
		`{"password":"«a \" b»","user":"ops"}`, `{"access_token": "«abc»"}`,
		`{"pin_password":«1234»}`, `"{\"token\":\"«abc»\"}"`,
		`{"auth":"«b3BzOmh1bnRlcg==»"}`, `{"name":"API_TOKEN","value":"«abc»"}`, `{User:ops Password:«x1y2» Port:1}`,
		`curl -H "X-Vault-Token: «abc»" x`, `curl -H 'PRIVATE-TOKEN: «abcdef»' x`, `X-Api-Key: «abc»`,
		`w1 | token: «abc»`, `INFO password: «abc» for ops`, `has api_key: «abc» too`, `cmd -password «abc»`,
		`<password>«a b»</password>`,
	)
}

func TestHeadersAndLogins(t *testing.T) {
	expect(t, new(redact.Redactor),
		`Authorization: Basic «b3BzOng=»`, `> authorization: «abc123»`,
		`Proxy-Authorization: Digest «username="a", response="b"»`,
		`curl -H "Authorization: Token «abc»" https://x.example`,
		`{"Authorization":["Basic «abc»"]}`, `Cookie: «a=b; c=d»`,
		`Authorization:«abc x»`, `sent Bearer «abc» to it`, `curl -u ops:«hunter» x`,
		`curl -fsSu 'ops:«a b»' x`, `curl -s --user=ops:«x» y`,
		`etcdctl --user root:«x» get /`, `sshpass -p «x» ssh h`,
		`docker login -u ops -p «x» h`, `mysql -u ops -p«x» db`,
		`echo «hunter» | sudo -S id`, `machine h login ops password «x»`,
	)
}

func TestURLs(t *testing.T) {
	expect(t, new(redact.Redactor),
		`get https://ops:«a/b»@mirror.example/x`, `"https://ops:«a@b»@mirror.example"`, `redis://:«abc»@cache:6379`,
		`https://«t0ken»@git.example/x`, `https://ops:«123/a#b?c»@mirror.example`,
		`https://ann@corp.example:«x»@proxy:3128`,
		`https://x.example/a?b=c&token=«abc»&d=e`, `https://x.example/a?sig=«abc»`, `http_proxy=ops:«x»@proxy:3128`,
		`https://192.0.2.1:2379,https://a:«b»@192.0.2.2:2379`, `https://hooks.slack.com/services/«T0/B0/abc»`,
		`https://«0123456789abcdefghijk»:«x-oauth-basic»@git.example`,
	)
}

func TestTokensAndKeys(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\n" + keyLine + "\n-----END PRIVATE KEY-----\n"
	expect(t, new(redact.Redactor),
		`abcdef.«0123456789abcdef»   23h`, `join with abcdef.«ghijklmnopqrstuv».`, `-abcdef.«0123456789abcdef»`,
		`got «eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln» back`, `use «ghp_0123456789abcdefghij»`, "«"+digest+"»",
		"w1 | «"+keyLine+"»", "ca.key:«"+keyLine+"»", "+«"+keyLine+"»", "tls: «"+encoded(key)+"»",
		`"-----BEGIN PRIVATE KEY-----«\n`+keyLine+`\nc2hvcnQ=\n»-----END PRIVATE KEY-----\n"`,
		"> -----BEGIN EC PRIVATE KEY-----\n«> c2hvcnQ=»\n> -----END EC PRIVATE KEY-----\nafter",
		"w1: «"+keyLine+"»\n«w1: c2hvcnQ=»\nw1: -----END RSA PRIVATE KEY-----",
	)
}

func TestOrdinaryOutputStays(t *testing.T) {
	expect(t, new(redact.Redactor),
		`[bootstrap-token] Configuring bootstrap tokens, cluster-info ConfigMap, RBAC Roles`,
		`[upload-certs] Storing the certificates in Secret "kubeadm-certs" in the "kube-system" Namespace`,
		`[certs] Using the existing "sa" key`, `--discovery-token-ca-cert-hash sha256:`+digest, digest+`  kubeadm`,
		`--tls-private-key-file=/etc/kubernetes/pki/apiserver.key --enable-bootstrap-token-auth=true --token-ttl 1h`,
		`--client-cert-auth=true --authorization-mode=Node,RBAC --key=/etc/etcd/peer.key`,
		`ETCD_PEER_KEY_FILE=/etc/etcd/k.pem`,
		`private_key: /home/ops/.ssh/id_ed25519`, `client-key: /var/lib/kubelet/pki/kubelet-client-current.pem`,
		`secretName: etcd-certs`, `automountServiceAccountToken: false`, `secret="kube-system/bootstrap-token-abcdef"`,
		`cannot get a token: connection refused`,
		`cannot create the secret: kubeadm-certs is forbidden`, `invalid bearer token`,
		`open /var/run/secrets/token: no such file`,
		`kube-system/external-secret: evicted`, `sudo: a password is required`,
		`the --token flag is deprecated`, `TOKEN=$(cat file) PASSWORD="$PASSWORD" cmd`,
		`PWD=/root`, `--- PASS: TestIt (0.1s)`,
		`node01.internalservices.example`, `etcd-node01.internalservices`,
		`dial tcp node-auth:6443`, `docker run -u 1000:1000 x`,
		`docker://registry.example:5000/pause:3.10@sha256:`+digest, `registry.k8s.io/pause:3.10@sha256:`+digest,
		`ssh://git@git.example/x`, `ops@jump.example:22`,
		`https://x.example:8443/users/a@b`, `key: node-role.kubernetes.io/etcd`,
		`ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl`, `SHA256:`+keyLine[:43],
		`age1fwvuv3yyvnss38nmlj9kywdhsvq25nf5vxllelm6majp5qxh2efqdqtruq`,
		`certificate-authority-data: `+encoded("-----BEGIN CERTIFICATE-----\n"+keyLine), `{"auth-token-ttl":"300s"}`,
		"found -----BEGIN PRIVATE KEY-----\nand then a whole sentence\nok", `ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd`,
		"-----BEGIN PRIVATE KEY-----"+strings.Repeat("\nno key follows", 8)+"\ndone",
		`no authorization: denied to ops`,
	)
}

func TestValues(t *testing.T) {
	var r redact.Redactor
	r.Hide("p@ss w/rd")
	r.Learn("http://ops:sw%40rdfish@proxy.example:3128")
	r.HideURL("https://chat.example/hooks/T0/0123456789abcdef?x=y")
	r.LearnCommand(`AUTH="Bearer from-a-hook" KEEP=ordinary env MY_SECRET=two\ words curl -u ops:'for curl' x`)
	r.LearnCommand(`PASSWORD=in'side out' cmd`)
	r.LearnPasswordCommand(`printf '%s\n' for-sudo`)
	r.LearnEnvironment([]string{
		"API_TOKEN=inherited", "TOKEN_FILE=/etc/token", "USE_TOKEN=true", "https_proxy=a:b1b2b3@p",
	})
	expect(t, &r,
		"x«p@ss w/rd»x", "«p%40ss+w%2Frd» «p%40ss%20w%2Frd»",
		"«sw@rdfish» «sw%40rdfish»", "«"+encoded("ops:sw@rdfish")[:18]+"»==",
		"POST «/hooks/T0/0123456789abcdef?x=y»", "«0123456789abcdef» at chat.example",
		"«from-a-hook» ordinary «two words» «for curl»",
		"PASSWORD=«in'side out'» cmd «inside out»",
		"«inherited» /etc/token true «b1b2b3» «for-sudo»",
	)
}

func TestNamesStayWhole(t *testing.T) {
	var r redact.Redactor
	r.Keep("node01.internalservices", "prod", "worker-pool-1", "token=a,b=c", "vault-secret")
	r.Keep("/srv/s3cretvalue/kwiz.yaml")
	for _, secret := range []string{"root", "w1", "prod", "kubernetes", "worker-pool", "s3cretvalue", "redacted"} {
		r.Hide(secret)
	}
	expect(t, &r,
		"Drain node01.internalservices, not abcdef.«0123456789abcdef».", "--nodes w1,node01.internalservices",
		"drain/node01.internalservices/evict",
		"w1 of prod: https://ops:«prod»@mirror.example", "worker-pool-1 «worker-pool»",
		"/root/.kube root-ca /etc/kubernetes «root» «kubernetes».",
		"drain token=a,b=c", "vault-secret: connection refused",
		"-c /srv/s3cretvalue/kwiz.yaml «s3cretvalue»",
	)
}

func TestProgram(t *testing.T) {
	for command, want := range map[string]string{
		`./bin/make-vm "$KWIZ_NODE"`: "make-vm",
		`AUTH="Bearer x" cmd`:        "cmd", `A=$(echo s3 cret) B='c d' cmd x`: "cmd",
		`A=b\ c cmd`: "cmd", "# s3cret\nA=b; \"$HOME/bin/cmd\"": "cmd",
		`A="b c"`: "sh", `A="b c`: "sh", `"$CMD" x`: "sh",
	} {
		if got := redact.Program(command); got != want {
			t.Errorf("the program of %q is %q, want %q", command, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(`PASSWORD='a' --token b "secret": "c" https://d:e@f Authorization: [g] \"auth\":\"h`)
	f.Fuzz(func(t *testing.T, text string) {
		var r redact.Redactor
		if got := r.Text(text); got != text && !strings.Contains(got, event.Redacted) {
			t.Errorf("%q became %q, without the marker", text, got)
		}
		r.LearnCommand(text)
		r.Hide("planted-value")
		if got := r.Text(text + " planted-value"); strings.HasSuffix(got, "planted-value") {
			t.Errorf("the secret is left in %q", got)
		}
	})
}

func BenchmarkLine(b *testing.B) {
	var r redact.Redactor
	for b.Loop() {
		r.Text(`[upgrade/staticpods] Moving new manifest to "/etc/kubernetes/manifests/1.yaml" and backing up`)
		r.Text(`[apiclient] Found 3 Pods for label selector component=kube-controller-manager`)
	}
}
