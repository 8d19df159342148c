version: 1
name: Every step
description: Uses each key of the format once.
agent: weather
connection: {url: "http://localhost:8000", protocol: a2a}
user: 42
state: {plan: free}
limits: {mock_rounds: 2}
mocks:
  get_weather:
    - {when: {city: Atlantis}, error: unknown city}
    - {result: {temp_c: 18}, delay_ms: 10}
replay: {ignore: ['\d{4}-\d\d-\d\d']}
steps:
  - SEND_USER_MESSAGE: 12
  - send_user_message: {json_input: {city: Paris}, files: [map.png, {name: a.txt, text: A}], mocks: {a: {result: 1}}}
  - expect_tool_call: {name: get_weather, arguments: {city: {$matches: ^Par}}, result: {temp_c: 18}, count: 1}
  - expect_no_tool_call: delete_file
  - expect_no_tool_call
  - expect_tool_order: [get_weather, send_mail]
  - expect_text: {contains: [18, Paris], not_contains: sorry, matches: '\d', equals: It is 18 C, ignore_case: true}
  - expect_json: {path: "$.items[0]", value: {$any: true}, schema: {type: object}}
  - expect_state: {path: plan, value: free}
  - expect_judge: {rubric: Gives the temperature in Celsius., judge: draft}
  - expect_budget: {latency_ms: 5000, first_token_ms: 500, tokens: 2000, cost_usd: 0.01}
  - expect_pause: {waits_for: approval, tool: send_mail}
  - send_answer: yes
  - send_answer: [{tool: get_weather, result: {temp_c: 18}}]
  - expect_error: {kind: limit, contains: rounds}
