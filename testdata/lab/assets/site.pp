# Every member's catalog. Like many, it restarts etcd when its settings change.
$own = $facts['networking']['fqdn']
$members = lookup('profile::etcd::members')
$cluster = $members.map |$member| { "${member.split('[.]')[0]}=https://${member}:2380" }.join(',')

# A run lasts for as long as this file exists.
exec { 'slow': command => 'while [ -e /run/slow ]; do touch /run/slowed; sleep 0.2; done', onlyif => 'test -e /run/slow', provider => shell }

if $own in $members {
  package { 'etcd-server': ensure => lookup('profile::etcd::version', String, 'first', 'installed') }
  -> file { '/etc/default/etcd':
    noop    => lookup('profile::etcd::noop', Optional[Boolean], 'first', undef),
    content => @("END"),
      # Managed by Puppet.
      ETCD_LISTEN_PEER_URLS=https://0.0.0.0:2380
      ETCD_LISTEN_CLIENT_URLS=https://0.0.0.0:2379
      ETCD_INITIAL_ADVERTISE_PEER_URLS=https://${own}:2380
      ETCD_ADVERTISE_CLIENT_URLS=https://${own}:2379
      ETCD_INITIAL_CLUSTER=${cluster}
      ETCD_INITIAL_CLUSTER_STATE=new
      ETCD_CLIENT_CERT_AUTH=true
      ETCD_PEER_CLIENT_CERT_AUTH=true
      ETCD_TRUSTED_CA_FILE=/etc/etcd/ssl/ca.pem
      ETCD_PEER_TRUSTED_CA_FILE=/etc/etcd/ssl/ca.pem
      ETCD_CERT_FILE=/etc/etcd/ssl/cert.pem
      ETCD_KEY_FILE=/etc/etcd/ssl/key.pem
      ETCD_PEER_CERT_FILE=/etc/etcd/ssl/cert.pem
      ETCD_PEER_KEY_FILE=/etc/etcd/ssl/key.pem
      | END
  }
  ~> service { 'etcd': ensure => running, enable => true, provider => systemd }
}
