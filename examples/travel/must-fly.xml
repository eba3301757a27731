<?xml version="1.0" encoding="UTF-8"?>
<!-- Ada has to get there: any airline will do, and without a seat she has no use for a room. -->
<FRR name="must-fly">
  <bestTry activity="flight"/>
  <dependency name="room-needs-seat">
    <if-fail>flight</if-fail>
    <then-cancel>hotel</then-cancel>
  </dependency>
</FRR>
