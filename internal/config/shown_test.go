package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMisplacedSecretIsNeverShown(t *testing.T) {
	for text, want := range map[string]string{
		"num.partitions=1\\\nssl.key.password=hunter2":                                       "line 1 ends with a backslash",
		"# a\\\nbroker.rack=a\\\r\n  #ssl.key.password: hunter2":                             "line 2 ends with a backslash",
		"broker.rack=a\\\nsasl.jaas.config=M password=hunter2":                               "line 1 ends with a backslash",
		"ssl.key.password=hunter2\\\nauthorizer.class.name=standard":                         "makes authorizer.class.name on the next line",
		"cluster.remote.url=s3://id:hunter2@bucket":                                          "give the keys in cluster.remote.access.key.id",
		"cluster.remote.url=s3://id:hunter2":                                                 "a bucket's name",
		"cluster.remote.endpoint=https://id:hunter2@store":                                   "give the keys in cluster.remote.access.key.id",
		"cluster.remote.region=a cluster.remote.access.key.id=hunter2":                       "has another setting in it",
		"cluster.remote.secret.access.key=hunter2 x":                                         "without spaces",
		"num.partitions=1\ncluster.remote.secret.key=hunter2":                                "unknown setting",
		"cluster.remote.key.file=hunter2":                                                    "cluster.remote.key.file",
		"cluster.remote.access.key.id=hunter2\ncluster.remote.secret.access.key=hunter2":     "cluster.remote.access.key.id",
		"cluster.remote.access.key.id=a\ncluster.remote.secret.access.key.file=hunter2":      "cluster.remote.secret.access.key.file",
		"num.partitions=1\\\nhunter2":                                                        "a backslash joins the next line",
		"num.partitions=1\nssl.key.passwordhunter2":                                          `:2) begins with "ssl.key.password"`,
		"num.partitions=1\nssl.key.password-hunter2=x":                                       "is the = after that name missing",
		"num.partitions=1\nlistener.name.a.ssl.keystore.passwordhunter2":                     `"listener.name.a.ssl.keystore.password"`,
		"num.partitions=1\ncluster.admin.passwordhunter2 x\ncluster.admin.passwordhunter2 x": `"cluster.admin.password"`,
		"num.partitions=1\ncluster.remote.secret.access.keyhunter2==":                        `"cluster.remote.secret.access.key"`,
		"num.partitions=1\npassword.encoder.secrethunter2":                                   `"password.encoder.secret"`,
		"broker.rack=a ssl.key.password=hunter2":                                             "has another setting in it",
		"cluster.admin.password.file=hunter2":                                                "needs cluster.admin.user",
		"cluster.admin.password.file=~hunter2":                                               "invalid setting cluster.admin.password.file",
		"cluster.admin.user=a\ncluster.admin.password.file=hunter2":                          "the file that cluster.admin.password.file names",
		"cluster.secret.file=hunter2\nssl.key.location=hunter2":                              "cluster.secret.file",
		"listener.name.plaintext.ssl.keystore.location=hunter2":                              "ssl.keystore.location",
		"num.partitions=1\ncluster.secret=hunter2\nsecret.file=hunter2":                      "goes in a file, which cluster.secret.file names",
	} {
		s, report, err := Check(Sources{File: write(t, text)})
		shown := fmt.Sprint(report, err)
		if err == nil {
			_, _, err = s.FirstAdministrator()
			shown += fmt.Sprint(err, s.DescribeBroker())
		}
		assert.Contains(t, shown, want, text)
		assert.NotContains(t, shown, "hunter2", text)
	}
}
