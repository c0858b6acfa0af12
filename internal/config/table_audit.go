package config

// The audit trail. No client can change these settings, because they are not dynamic.
var (
	AuditEnable = define(sectionSecurity, "cluster.audit.enable", boolean, "true",
		"Whether changes, failed logins and denials are recorded in the audit trail. Set it alike on every broker.")
	AuditRetentionMs = define(sectionSecurity, "cluster.audit.retention.ms", orNoLimit(60*60*1000), "31536000000",
		"How long the audit trail keeps an event. The controller's value counts.")
	AuditRetentionBytes = define(sectionSecurity, "cluster.audit.retention.bytes", orNoLimit(16<<20), "268435456",
		"How much the audit trail keeps of each of its three kinds of event. The controller's value counts.")
)
