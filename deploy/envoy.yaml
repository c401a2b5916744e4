# Envoy on port 10000, in front of a model server on port 8000, with two doorward replicas as its
# external processor. docs/deployment.md explains it.
#   doorward serve --listen 127.0.0.1:8901 --ext-proc-listen 127.0.0.1:50051
#   doorward serve --listen 127.0.0.1:8902 --ext-proc-listen 127.0.0.1:50052
#   envoy -c deploy/envoy.yaml
static_resources:
  listeners:
    - name: main
      address:
        socket_address: {address: 127.0.0.1, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: main
                # A model may think for a long time before its first byte.
                stream_idle_timeout: 1800s
                route_config:
                  # Routes may match on this header. The backend has no use for it.
                  request_headers_to_remove: [x-vsr-selected-model]
                  virtual_hosts:
                    - name: models
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: backend, timeout: 0s, auto_host_rewrite: true}
                http_filters:
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service:
                        envoy_grpc: {cluster_name: doorward}
                        # What the replicas' cluster hashes: any client's own header, or Claude
                        # Code's, or Codex's. A request with none goes to any replica.
                        initial_metadata:
                          - key: x-conversation
                            value: "%REQ(x-session-id?x-claude-code-session-id)%%REQ(session-id)%"
                      # doorward refuses every request under any other mode.
                      processing_mode:
                        request_header_mode: SEND
                        request_body_mode: FULL_DUPLEX_STREAMED
                        request_trailer_mode: SEND
                        response_header_mode: SEND
                        response_body_mode: FULL_DUPLEX_STREAMED
                        response_trailer_mode: SEND
                      # Without a verdict nothing is forwarded, and the client is told to retry.
                      failure_mode_allow: false
                      status_on_error: {code: ServiceUnavailable}
                      # doorward keeps it true. Some backends take no chunked request.
                      allow_content_length_header: true
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: doorward
      # A name with several addresses, such as a headless Service's, gives one replica each.
      type: STRICT_DNS
      connect_timeout: 1s
      load_assignment:
        cluster_name: doorward
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 50051}}}
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 50052}}}
      # A conversation stays with the replica that has read its earlier turns.
      load_balancing_policy:
        policies:
          - typed_extension_config:
              name: envoy.load_balancing_policies.maglev
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.load_balancing_policies.maglev.v3.Maglev
                consistent_hashing_lb_config:
                  hash_policy:
                    - header: {header_name: x-conversation}
      # Each request in flight is one stream, and Envoy's default allows 1024.
      circuit_breakers:
        thresholds: [{max_requests: 16384, max_pending_requests: 16384}]
      health_checks:
        - http_health_check: {path: /ready, codec_client_type: HTTP2}
          timeout: 5s
          interval: 1s
          no_traffic_interval: 1s
          unhealthy_threshold: 1
          healthy_threshold: 1
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              # Envoy sets no deadline in this body mode, so pings find a replica that has frozen.
              connection_keepalive: {interval: 10s, timeout: 10s}

    - name: backend
      type: STRICT_DNS
      connect_timeout: 5s
      load_assignment:
        cluster_name: backend
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8000}}}
