# Copy the scrape job and the rule file into your own configuration. See docs/cluster.md.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: millimon
    # An ended job stays for five minutes, so keep this well below that.
    scrape_interval: 30s
    static_configs:
      - targets: ["localhost:6455"]
    # A daemon that listens beyond loopback needs its token, and should have TLS.
    # scheme: https
    # authorization:
    #   credentials_file: /etc/prometheus/millimon-token
    # tls_config:
    #   ca_file: /etc/prometheus/millimon-ca.pem
