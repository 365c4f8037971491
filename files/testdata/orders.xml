<orders>
  <order><Customer>Ann</Customer><Cents>250</Cents></order>
</orders>
